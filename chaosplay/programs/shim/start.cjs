// The skip clock, on the side of a Node program. NODE_OPTIONS loads it.
"use strict";
if (process.env.CHAOSPLAY_SHIM) {
  const settings = JSON.parse(process.env.CHAOSPLAY_SHIM);
  const clock = settings.skips ? require("./node/clock.cjs")(settings) : null;
  const tell = require("node:worker_threads").isMainThread ? require("./node/line.cjs")(settings, clock) : () => {};

  const dns = require("node:dns");
  const refusal = (given) => {
    const name = String(given).toLowerCase().replace(/\.$/, "");
    if (!settings.refused.some((domain) => `.${name}`.endsWith(`.${domain}`))) return null;
    tell({ refused: name });
    return Object.assign(new Error(`chaosplay keeps this program from ${name}`), { code: "ENOTFOUND" });
  };
  const { lookup } = dns, promised = dns.promises.lookup;
  dns.lookup = Object.defineProperties(function (name, ...rest) {
    const error = refusal(name);
    return error ? process.nextTick(rest.at(-1), error) : lookup.call(this, name, ...rest);
  }, Object.getOwnPropertyDescriptors(lookup));
  dns.promises.lookup = (name, ...rest) => {
    const error = refusal(name);
    return error ? Promise.reject(error) : promised(name, ...rest);
  };
  require("node:module").syncBuiltinESMExports();
}
