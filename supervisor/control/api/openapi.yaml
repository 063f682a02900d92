openapi: 3.1.0
info:
  title: belay
  version: "1"
  description: >-
    The API of one run, served with --approval api. x-roles lists who may call each operation.
    Strings may be the agent's text: escape them before you show them. A failure of belay's own is a 500 with an Error.
security:
  - key: []
  - bearer: []
paths:
  /v1/openapi.yaml:
    get:
      operationId: describe
      summary: This file
      x-roles: [agent, approver, admin]
      responses:
        "200":
          description: The description.
          content: {application/yaml: {schema: {type: string}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/TooMany"}
  /v1/requests:
    get:
      operationId: listRequests
      summary: The requests that wait, oldest first
      x-roles: [agent, approver, admin]
      responses:
        "200":
          description: An agent gets only its own, without their sums.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Request"}}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/TooMany"}
    post:
      operationId: submit
      summary: Have an act decided
      description: The policy judges it. If that asks, the call waits for the answer, and hanging up withdraws it. belay does not carry the act out.
      x-roles: [agent, admin]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Submission"}}}
      responses:
        "200":
          description: The outcome.
          content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/TooMany"}
  /v1/requests/{id}/resolve:
    post:
      operationId: resolve
      summary: Answer a request
      description: The first answer wins. To allow takes the request's factor. For webauthn the reply is 403 with touch_needed and a link, and touching the key there gives this answer. Nobody may allow what they submitted.
      x-roles: [approver, admin]
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Resolution"}}}
      responses:
        "204":
          description: The answer stands.
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Gone"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/TooMany"}
  /v1/events:
    get:
      operationId: stream
      summary: Follow the run
      description: An `event` carries one of the run's events, with its seq as id; the latest 10,000 are kept. A `requests` carries the array of waiting requests, at the start and after each change.
      x-roles: [approver, admin]
      parameters:
        - {name: Last-Event-ID, in: header, schema: {type: integer}}
      responses:
        "200":
          description: Server-sent events.
          content: {text/event-stream: {schema: {type: string}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/TooMany"}
  /v1/checkpoints:
    get:
      operationId: listCheckpoints
      summary: The workspace's checkpoints, oldest first
      x-roles: [approver, admin]
      responses:
        "200":
          description: The checkpoints.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Checkpoint"}}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/TooMany"}
    post:
      operationId: createCheckpoint
      summary: Make a checkpoint
      x-roles: [approver, admin]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Label"}}}
      responses:
        "201":
          description: The new checkpoint.
          content: {application/json: {schema: {$ref: "#/components/schemas/Checkpoint"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/TooMany"}
  /v1/grants:
    get:
      operationId: listGrants
      summary: The grants in force
      x-roles: [approver, admin]
      responses:
        "200":
          description: Those of the project, then those of the run.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Grant"}}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/TooMany"}
  /v1/grants/{id}:
    delete:
      operationId: revoke
      summary: End a grant
      x-roles: [approver, admin]
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "204":
          description: It has ended.
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/TooMany"}
  /v1/policy:
    get:
      operationId: showPolicy
      summary: The policy
      x-roles: [admin]
      responses:
        "200":
          description: Its file, and the rules in force.
          content: {application/json: {schema: {$ref: "#/components/schemas/Policy"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/TooMany"}
    put:
      operationId: setPolicy
      summary: Replace the policy's file
      description: If the policy in force names totp or webauthn, the change becomes a request that needs the stronger of them, and the call waits for its answer.
      x-roles: [admin]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/PolicyText"}}}
      responses:
        "204":
          description: It is saved and in force.
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/TooMany"}
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: X-API-Key}
    bearer: {type: http, scheme: bearer, description: "An OIDC token, or an API key."}
  responses:
    Invalid:
      description: The request makes no sense.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Unauthenticated:
      description: There is no valid key or token.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Forbidden:
      description: The role may not do this, or the factor was not proved.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    NotFound:
      description: Nothing has that id.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Gone:
      description: The request has been answered, has ended, or never was.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    TooLarge:
      description: The body is over 256 KiB.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    TooMany:
      description: The caller is over its rate or its open calls.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Error:
      type: object
      required: [code, message]
      properties:
        code: {type: string, enum: [invalid, unauthenticated, forbidden, wrong_proof, touch_needed, not_found, gone, too_large, too_many, failed]}
        message: {type: string}
        link: {type: string, description: With touch_needed. It is on the localhost of belay's machine.}
    Factor: {type: string, enum: [confirm, math, totp, webauthn]}
    Request:
      type: object
      required: [id, run, workspace, kind, op, target, rule, factor, deadline]
      properties:
        id: {type: string}
        run: {type: string}
        workspace: {type: string}
        kind: {type: string, description: As in events. What a caller submits has the kind api.}
        op: {type: string}
        target: {type: string, description: Whole and not masked.}
        keys: {type: array, items: {type: string}, description: The settings that a write changes.}
        dir: {type: string}
        chain: {type: array, items: {type: string}, description: The command lines from the agent down to the process that asks.}
        submitter: {type: string}
        rule: {type: string}
        source: {type: string}
        reason: {type: string}
        detail: {type: string}
        instead: {type: string}
        factor: {$ref: "#/components/schemas/Factor"}
        challenge: {type: string, description: The sum for math. A wrong answer replaces it.}
        deadline: {type: string, format: date-time}
    Submission:
      type: object
      required: [op, target]
      properties:
        op: {type: string, enum: [exec, read, write, delete, connect, call]}
        target: {type: string, maxLength: 8192, description: "Shell text, a path, HOST:PORT or SERVER/TOOL."}
    Outcome:
      type: object
      required: [decision, rule]
      properties:
        decision: {type: string, enum: [allow, audit, deny]}
        rule: {type: string}
        reason: {type: string}
        instead: {type: string}
        approval: {type: string, description: How the question ended.}
    Resolution:
      type: object
      required: [decision]
      properties:
        decision: {type: string, enum: [allow, deny]}
        scope: {type: string, enum: [once, run, project], default: once}
        proof: {type: string, description: "The sum, a code from the app, or a recovery code."}
        message: {type: string, maxLength: 1000, description: "For the agent, with a denial."}
    Grant:
      type: object
      required: [id, kind, op, target, overrides, factor, scope]
      properties:
        id: {type: string}
        kind: {type: string}
        op: {type: string}
        target: {type: string}
        overrides: {type: string, description: The rule that it lets the target past.}
        factor: {$ref: "#/components/schemas/Factor"}
        scope: {type: string, enum: [run, project]}
    Checkpoint:
      type: object
      required: [id, time, label, kind, pinned, size]
      properties:
        id: {type: string}
        time: {type: string, format: date-time}
        label: {type: string}
        kind: {type: string}
        run: {type: string}
        pinned: {type: boolean}
        size: {type: object, description: As belay checkpoint list --json has it.}
        paths: {type: integer}
    Label:
      type: object
      properties:
        label: {type: string, maxLength: 200}
    Policy:
      type: object
      required: [file, text, effective]
      properties:
        file: {type: string, description: "That of --policy, else the user's policy.yaml."}
        text: {type: string, description: "Empty if the file does not exist, or is in the workspace."}
        effective: {type: string, description: As belay policy show prints it.}
    PolicyText:
      type: object
      required: [text]
      properties:
        text: {type: string}
