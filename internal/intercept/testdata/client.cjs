// Posts to each URL with an agent of its own and with fetch, and prints the responses.
const { once } = require("node:events");
const { text } = require("node:stream/consumers");

async function postWithAgent(url) {
  const module = require(new URL(url).protocol.slice(0, -1));
  const [response] = await once(module.request(url, { method: "POST", agent: new module.Agent() }).end(), "response");
  return text(response);
}

async function postWithFetch(url) {
  return (await fetch(url, { method: "POST" })).text();
}

(async () => {
  for (const url of process.argv.slice(2)) {
    const bodies = await Promise.all([postWithAgent, postWithFetch].map((post) => post(url).catch(() => "error")));
    console.log([...new Set(bodies)].join(" "));
  }
  console.log(globalThis.ownPreload);
})();
