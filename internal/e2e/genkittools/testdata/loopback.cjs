// Preloaded into the CLI, whose reflection socket would listen on every interface.
const { Server } = require('node:net');

const listen = Server.prototype.listen;
Server.prototype.listen = function (target, ...rest) {
  const port = typeof target === 'object' ? target.port : target;
  return listen.call(this, { port, host: '127.0.0.1' }, ...rest.filter((arg) => typeof arg === 'function'));
};
