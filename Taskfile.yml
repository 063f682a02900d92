# Run a task with: go tool -modfile=tools/go.mod task NAME
version: "3"

vars:
  TOOL: go tool -modfile=tools/go.mod

tasks:
  default:
    desc: List the tasks
    silent: true
    cmd: "{{.TOOL}} task --list"

  build:
    desc: Build the static binary ./belay
    env: {CGO_ENABLED: "0"}
    cmd: go build -trimpath -o belay ./cmd/belay

  dist:
    desc: Make the static binaries, the .deb and .rpm packages and their checksums, in dist
    cmds:
      - rm -rf dist
      - GOFLAGS=-trimpath packaging/dist dist {{.CLI_ARGS}}

  test:vm:
    desc: Run the tests on Debian's 6.1 kernel under QEMU; packages and -test.run=NAME go after --
    cmd: e2e/vm/run {{.CLI_ARGS}}

  test:
    desc: Run every test; flags for go test go after --
    cmd: go test ./... {{.CLI_ARGS}}

  race:
    desc: Run the tests of the packages under the race detector
    cmd: go test -race $(go list ./... | grep -v /e2e)

  lint:
    desc: Run the linters
    cmd: bash .ci/run lint

  fmt:
    desc: Format the code
    cmd: "{{.TOOL}} golangci-lint fmt"

  fuzz:
    desc: Fuzz every target for TIME (10s) each
    cmd: |
      for package in $(go list ./... | grep -v /e2e); do
        for target in $(go test -list '^Fuzz' "$package" | grep '^Fuzz'); do
          go test -run '^$' -fuzz "^$target\$" -fuzztime {{.TIME | default "10s"}} "$package" || exit
        done
      done

  bench:network:
    desc: Time the gateway, the model proxy and the secret scanner
    cmds:
      - go test -run '^$' -bench 'Gateway|FirstToken' -benchtime 1x -count 5 ./e2e
      - go test -run '^$' -bench Scan -benchtime 5x ./supervisor/model/dlp

  bench:mcp:
    desc: Time what belay adds to a call of an MCP tool, alone and in a run
    cmd: go test ./e2e -run '^$' -bench MCPCall -benchtime 5000x

  bench:plugins:
    desc: Time a plugin's verdict, metered code, and the start of a sub-agent
    cmds:
      - go test ./supervisor/plugin -run '^$' -bench .
      - go test ./e2e -run '^$' -bench ExamplePlugin -benchtime 1x
      - go test ./e2e -run '^$' -bench Subagent -benchtime 100x

  bench:policy:
    desc: Time a verdict among 1,000 rules, and loading the default profile
    cmd: go test -run '^$' -bench 'Verdict|Load' ./policy

  picture:
    desc: Make the README's picture, docs/screen.svg, from the demo
    deps: [build]
    cmd: >-
      go run ./tui/picture -cols 124 -rows 34 -o docs/screen.svg
      -see '(?s)1 of 4.*goes on' -type '\r' -see '(?s)2 of 4.*goes on' -type '\r'
      -see '\d+ \+ \d+ =' -see 'notes.tmp' -see '└ rm' -- ./belay demo

  bench:
    desc: Time work bare, under belay and under its peers; pick with ONLY=grep,untar SIZES=1 ROUNDS=3 RUNNERS=belay
    env:
      CGO_ENABLED: "0"
      BELAY_BENCH: {sh: 'echo "${BELAY_BENCH:-${XDG_CACHE_HOME:-$HOME/.cache}/belay-bench}"'}
    cmds:
      - mkdir -p "$BELAY_BENCH" && cp -r e2e/bench/. "$BELAY_BENCH"
      - cd "$BELAY_BENCH/app" && npm install --cache ../npm-cache --omit-lockfile-registry-resolved=false --ignore-scripts --no-audit --no-fund >&2
      - cmd: npm install --prefix "$BELAY_BENCH/peers" --no-audit --no-fund >&2
        ignore_error: true
      - >-
        go test -tags bench -count 1 -timeout 0 -v ./e2e -run '^TestBench$'
        -only '{{.ONLY}}' -sizes '{{.SIZES | default "1,10"}}' -rounds '{{.ROUNDS | default "5"}}' -runners '{{.RUNNERS}}'

  bench:terminal:
    desc: Measure the screen through the binary, beside tmux and a bare PTY
    cmds:
      - go test ./e2e -run '^$' -bench 'TerminalThroughput|TerminalIdle' -benchtime 5x
      - go test ./e2e -run '^$' -bench TerminalKeystroke -benchtime 500x
      - go test ./e2e -run '^$' -bench TerminalPromptUnderFlood -benchtime 20x

  test:model:
    desc: Roll a million random file operations back through the real mount; SEED picks others
    env: {BELAY_TEST_OPERATIONS: "1000000", BELAY_TEST_SEED: '{{.SEED | default "1"}}'}
    cmd: go test ./e2e -run '^TestCheckpointModel$' -count 1 -timeout 0 -v

  stress:
    desc: Floods, races, kills and exhaustion, then mixed work for LENGTH (1h), plain and under the race detector
    env: {BELAY_TEST_LENGTH: '{{.LENGTH | default "1h"}}', BELAY_TEST_PAUSE: '{{.PAUSE | default "0s"}}'}
    cmds:
      - go test -tags stress -count 1 -timeout 0 -v ./e2e -run ^TestStress
      - BELAY_TEST_RACE=1 go test -tags stress -count 1 -timeout 0 -v ./e2e -run ^TestStressSoak

  bench:checkpoints:
    desc: Time start-up, marks and rollback beside shadow git, on one and on ten copies of Go's source tree
    env: {BELAY_TEST_COPIES: 1 10}
    cmd: go test ./checkpoint -run '^$' -bench . -benchtime 20x -timeout 0

  test:agents:
    desc: Install the four agents from npm, outside the checkout, and drive each against the mock model
    env:
      BELAY_AGENTS: {sh: 'echo "${BELAY_AGENTS:-${XDG_CACHE_HOME:-$HOME/.cache}/belay-test-agents}"'}
    cmds:
      - mkdir -p "$BELAY_AGENTS" && cp e2e/agents/package.json "$BELAY_AGENTS"
      - npm install --prefix "$BELAY_AGENTS" --no-audit --no-fund
      - go test -tags agents -count 1 -timeout 30m ./e2e -run ^TestAgents {{.CLI_ARGS}}

  test:keys:
    desc: Run the audit key providers' suite on real Vault and moto too, which micromamba installs in DIR
    vars: {DIR: '{{.DIR | default "/opt/belay-keyservers"}}'}
    env: {BELAY_TEST_KEYSERVERS: "{{.DIR}}/bin"}
    cmds:
      - test -x {{.DIR}}/bin/vault || micromamba create -y -q -p {{.DIR}} --override-channels -c conda-forge vault moto flask flask-cors
      - go test -tags keyservers -count 1 ./supervisor/audit/keys {{.CLI_ARGS}}

  bench:audit:
    desc: Time what the audit log adds to a run, and to an event
    cmd: go test -run '^$' -bench . ./supervisor/audit
