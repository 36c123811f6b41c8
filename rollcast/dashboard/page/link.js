// The page's link to its server. A link can be cut without a word, so silence counts as a cut.

const STALE_MS = 4000;
const DEAD_MS = 10_000;
const RETRY_MS = 1000;

export class Link {
  #socket;
  #timers = [];
  #isOver = false;

  constructor({ onUpdate, onStale, onCut }) {
    Object.assign(this, { onUpdate, onStale, onCut });
    this.#connect();
  }

  send(word) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(word));
  }

  /** For good. */
  close() {
    this.#isOver = true;
    this.#drop();
  }

  get isOver() {
    return this.#isOver;
  }

  #connect() {
    this.#socket = new WebSocket(new URL("ws", location.href.replace(/^http/, "ws")));
    this.#socket.onmessage = ({ data }) => {
      this.#expect();
      this.onUpdate(JSON.parse(data));
    };
    this.#socket.onclose = () => this.#cut();
    this.#expect();
  }

  #expect() {
    this.#timers.forEach(clearTimeout);
    this.#timers = [setTimeout(this.onStale, STALE_MS), setTimeout(() => this.#cut(), DEAD_MS)];
  }

  #cut() {
    this.#drop();
    this.onStale();
    this.onCut();
    setTimeout(() => this.#connect(), RETRY_MS);
  }

  #drop() {
    this.#timers.forEach(clearTimeout);
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }
}
