// The request is the agent's text: it reaches the page through textContent alone.
"use strict";

const byId = (id) => document.getElementById(id);
const decode = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
const encode = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

class Over extends Error {}
const waiting = new AbortController();
let clock;

async function call(step, body) {
  const options = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  const reply = await fetch(`${location.pathname}/${step}`, options).catch(() => {
    throw new Over("this request no longer waits");
  });
  if (!reply.ok) throw new (reply.status === 410 ? Over : Error)((await reply.text()).trim());
  return reply.json();
}

function say(text, tone = "") {
  Object.assign(byId("status"), { textContent: text, className: tone });
}

function end(text, tone) {
  clearInterval(clock);
  waiting.abort();
  byId("left").textContent = "";
  byId("buttons").hidden = true;
  say(text, tone);
}

function fail(error) {
  const causes = { NotAllowedError: "no enrolled key was touched", InvalidStateError: "that key is enrolled already" };
  if (error instanceof Over) end(`${error.message}.`, "bad");
  else if (!waiting.signal.aborted) say(`${causes[error.name] ?? error.message}. You can try again.`, "bad");
}

async function touch(enrol) {
  const { publicKey } = await call("begin", {});
  publicKey.challenge = decode(publicKey.challenge);
  if (enrol) publicKey.user.id = decode(publicKey.user.id);
  for (const key of publicKey.allowCredentials ?? publicKey.excludeCredentials ?? []) key.id = decode(key.id);
  say("Touch your security key.");
  const credential = await navigator.credentials[enrol ? "create" : "get"]({ publicKey, signal: waiting.signal });
  const response = { transports: credential.response.getTransports?.() };
  for (const part of ["clientDataJSON", "attestationObject", "authenticatorData", "signature", "userHandle"]) {
    if (credential.response[part]) response[part] = encode(credential.response[part]);
  }
  await call("finish", { id: credential.id, rawId: encode(credential.rawId), type: credential.type, response });
  end(`${enrol ? "Enrolled" : "Allowed"}. You can close this page.`, "good");
}

function show(page) {
  document.title = `${page.title} · belay`;
  byId("title").textContent = page.title;
  Object.assign(byId("subject"), { textContent: page.subject, hidden: false });
  for (const { label, text } of page.facts ?? []) {
    byId("facts").append(
      Object.assign(document.createElement("dt"), { textContent: label }),
      Object.assign(document.createElement("dd"), { textContent: text }),
    );
  }
  if (page.enrol) {
    byId("touch").textContent = "Add security key";
    byId("refuse").textContent = "Cancel";
  }
  byId("buttons").hidden = false;
  byId("touch").onclick = async ({ target }) => {
    target.disabled = true;
    await touch(page.enrol).catch(fail);
    target.disabled = false;
  };
  byId("refuse").onclick = () => call("refuse", {}).then(() => end(page.enrol ? "Cancelled." : "Denied.", "bad"), fail);

  const deadline = Date.now() + page.left_ms;
  const tick = () => {
    const left = Math.ceil((deadline - Date.now()) / 1000);
    byId("left").textContent = `${page.enrol ? "closes" : "denies"} in ${left}s`;
    if (left <= 0) end("Time ran out.", "bad");
  };
  clock = setInterval(tick, 250);
  tick();
}

call("page").then(show, fail);
