// Node loads this before an nbb that clj-mcp launches, whose nREPL server then listens on a private Unix socket.
// nbb has no option for that. It is told the port that the keeper offers, which it prints and puts in .nrepl-port.
const { Server } = require("net");

const { listen } = Server.prototype;
const { CLJ_MCP_NREPL_SOCKET: path, CLJ_MCP_NREPL_PORT: port } = process.env;

Server.prototype.listen = function (...given) {
  if (Number(given[0]) !== 0 || given[1] !== "127.0.0.1") return listen.apply(this, given);
  // The user's own servers and child processes are left alone.
  Server.prototype.listen = listen;
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS ?? "").replace(/--require "[^"]*serve\.cjs"/, "").trim();
  this.address = () => ({ address: "127.0.0.1", family: "IPv4", port: Number(port) });
  return listen.call(this, path, ...given.filter((argument) => typeof argument === "function"));
};
