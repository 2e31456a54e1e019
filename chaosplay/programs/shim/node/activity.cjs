// What a Node process has under way besides timers: sockets, children, and work on other threads.
"use strict";
const net = require("node:net"), { ChildProcess } = require("node:child_process");

// A reply may come in parts, so a stranger's socket holds the clock for this long after its last byte.
const AFTERMATH = 1000;
const WITH_CALLBACKS = ["argon2", "checkPrime", "generateKey", "generateKeyPair", "generatePrime", "hkdf", "pbkdf2",
  "randomBytes", "randomFill", "randomInt", "scrypt", "sign", "verify"];

module.exports = (settings, clock) => {
  const sockets = new Map(), servers = new Set(), packing = new Set(), idleTimers = new WeakMap();
  let traffic = 0, jobs = 0, workers = 0;

  const around = (owner, name, wrapper) => {
    const real = owner[name];
    const wrapped = function (...args) { return wrapper.call(this, real, args); };
    owner[name] = Object.defineProperties(wrapped, Object.getOwnPropertyDescriptors(real));
  };
  const follow = (socket, entry) => {
    traffic++;
    sockets.set(socket, entry);
    socket.once("close", () => (traffic++, sockets.delete(socket)));
  };
  const moved = (socket, awaits) => {
    idleTimers.get(socket)?.refresh();
    const entry = sockets.get(socket);
    if (entry) traffic++, Object.assign(entry, { awaits, heardAt: clock.real.now() });
  };

  around(net.Socket.prototype, "connect", function (real, args) {
    const [first, second] = args.flat();
    const { host = "localhost", port, path } = typeof first === "object" ? first : { port: first, host: second };
    const isHosts = host === "127.0.0.1" && settings.ports.includes(Number(port));
    follow(this, isHosts ? { isOutgoing: true } : { stranger: path || `${host}:${port}`, awaits: true });
    return real.apply(this, args);
  });
  around(net.Server.prototype, "emit", function (real, args) {
    if (args[0] === "connection") follow(args[1], { isOutgoing: false });
    if (args[0] === "listening") servers.add(this);
    return real.apply(this, args);
  });
  // The host may look at the processes just between one child's end and the next one's start.
  around(ChildProcess.prototype, "emit", function (real, args) { return traffic++, real.apply(this, args); });
  around(net.Socket.prototype, "write", function (real, args) { return moved(this, true), real.apply(this, args); });
  around(net.Socket.prototype, "push", function (real, args) { return moved(this, false), real.apply(this, args); });
  // Node's own timer for this would keep the real clock.
  around(net.Socket.prototype, "setTimeout", function (real, [delay, listener]) {
    real.call(this, 0);
    clearTimeout(idleTimers.get(this));
    this.timeout = delay;
    if (listener) delay ? this.once("timeout", listener) : this.removeListener("timeout", listener);
    if (delay) idleTimers.set(this, setTimeout(() => this.destroyed || this.emit("timeout"), delay).unref());
    return this;
  });

  // These run on other threads, and Node lists them nowhere. fetch() compiles its parser this way.
  const subtle = Object.getPrototypeOf(crypto.subtle), nodeCrypto = require("node:crypto");
  for (const [owner, names] of [[WebAssembly, ["compile", "instantiate"]], [subtle, Object.keys(subtle)]]) {
    for (const name of names) around(owner, name, function (real, args) {
      const promise = real.apply(this, args);
      return jobs++, promise.finally(() => jobs--);
    });
  }
  for (const name of WITH_CALLBACKS.filter((each) => each in nodeCrypto)) around(nodeCrypto, name, function (real, args) {
    const done = args.at(-1);
    if (typeof done !== "function") return real.apply(this, args);
    const result = real.call(this, ...args.slice(0, -1), (...results) => (jobs--, done(...results)));
    return jobs++, result;
  });
  // All of zlib's work goes through the class beneath its streams. One that fails never calls back.
  let packer = require("node:zlib").Gzip.prototype;
  while (!Object.hasOwn(packer, "_transform")) packer = Object.getPrototypeOf(packer);
  around(packer, "_transform", function (real, [chunk, encoding, done]) {
    packing.add(this);
    return real.call(this, chunk, encoding, (...results) => (packing.delete(this), done(...results)));
  });
  const isPacking = () => {
    for (const stream of packing) if (stream.destroyed) packing.delete(stream);
    return packing.size > 0;
  };
  process.on("worker", (worker) => (workers++, worker.once("exit", () => workers--)));

  const nameOf = (address) => typeof address === "string" ? address : `${address.address}:${address.port}`;
  return {
    traffic: () => traffic,
    hasChildren: () => process.getActiveResourcesInfo().includes("ProcessWrap"),
    busyWith: () => workers ? "a worker thread" : jobs || isPacking() ? "work on another thread"
      : process.getActiveResourcesInfo().find((name) => /Req|Immediate|Connect|Write|Shutdown/.test(name)),
    state() {
      const connections = [], awaits = [];
      for (const [socket, { isOutgoing, stranger, ...entry }] of sockets) {
        const port = isOutgoing ? socket.localPort : socket.remotePort;
        if (stranger && (entry.awaits || clock.real.now() < entry.heardAt + AFTERMATH)) awaits.push(stranger);
        if (!stranger && port && !socket.destroyed) {
          connections.push([port, isOutgoing, socket.bytesWritten, socket.readableLength ? null : socket.bytesRead]);
        }
      }
      return { connections, awaits, listens: [...servers].filter((each) => each.listening).map((each) => nameOf(each.address())) };
    },
  };
};
