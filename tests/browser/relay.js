// A network between a page and the gateways of `dev`, which a test can break.

import { createSocket } from "node:dgram";
import { once } from "node:events";
import { connect, createServer } from "node:net";

const HOST = "127.0.0.1";

export class Relay {
  /** Whether packets get through. Those that do not are dropped without a word, as by a firewall. */
  passes = { udp: true, tcp: true };
  /** Above 0, one in so many UDP packets is lost. */
  losesOneIn = 0;
  udpPackets = 0;
  /** The relay's port for each of the gateways'. */
  #ports = { udp: {}, tcp: {} };
  #flows = new Set();
  #endings = [];

  static async start(t, dev) {
    const relay = new Relay();
    t.after(() => relay.#endings.forEach((end) => end()));
    for (const role of ["login", "game"]) {
      const { address, websocket } = await (await fetch(`${dev.url}/${role}`)).json();
      await relay.#relayUdp(Number(new URL(`https://${address}`).port));
      if (websocket) await relay.#relayTcp(Number(new URL(websocket).port));
    }
    return relay;
  }

  /** Has the page's WebTransport and WebSocket, which are still the browser's own, dial the relay. */
  divert(page) {
    return page.addInitScript(({ udp, tcp }) => {
      for (const [name, ports] of Object.entries({ WebTransport: udp, WebSocket: tcp })) {
        const diverted = (url) => Object.assign(new URL(url), { port: ports[new URL(url).port] }).href;
        const construct = (Real, [url, ...rest]) => new Real(diverted(url), ...rest);
        globalThis[name] &&= new Proxy(globalThis[name], { construct });
      }
    }, this.#ports);
  }

  /** Nothing gets through until `mend`, and the connections that are open now never work again. */
  cut() {
    this.passes = { udp: false, tcp: false };
    this.#flows.clear();
  }

  mend() {
    this.passes = { udp: true, tcp: true };
  }

  async #relayUdp(port) {
    const [near, farByPort] = [this.#udpSocket(), new Map()];
    const passes = (far) => {
      const isLost = ++this.udpPackets % this.losesOneIn === 0;
      return this.passes.udp && this.#flows.has(far) && !isLost;
    };
    near.on("message", (packet, browser) => {
      if (!farByPort.has(browser.port)) {
        const far = this.#udpSocket();
        far.on("message", (reply) => passes(far) && near.send(reply, browser.port, HOST));
        farByPort.set(browser.port, far);
        this.#flows.add(far);
      }
      const far = farByPort.get(browser.port);
      if (passes(far)) far.send(packet, port, HOST);
    });
    await once(near, "listening");
    this.#ports.udp[port] = near.address().port;
  }

  #udpSocket() {
    const socket = createSocket("udp4").bind(0, HOST);
    this.#endings.push(() => socket.close());
    return socket;
  }

  async #relayTcp(port) {
    const server = createServer({ noDelay: true }, (near) => {
      const far = connect({ port, host: HOST, noDelay: true });
      // A stream cannot go on after a gap.
      const passes = () => (this.passes.tcp || !this.#flows.delete(far)) && this.#flows.has(far);
      this.#flows.add(far);
      for (const [from, to] of [
        [near, far],
        [far, near],
      ]) {
        from.on("data", (bytes) => passes() && to.write(bytes));
        from.on("close", () => passes() && to.end());
        from.on("error", () => from.destroy());
        this.#endings.push(() => from.destroy());
      }
    }).listen(0, HOST);
    this.#endings.push(() => server.close());
    await once(server, "listening");
    this.#ports.tcp[port] = server.address().port;
  }
}
