// Plays a piece's clock across the files that hold its frames.

class Player {
  #sentence = null;
  #parts = [];
  #part = null;
  #file = null;
  #turn = 0; // Rises with each command, so that one still waiting for a file can tell that it is too late.
  #usesSource = true;
  #until = 0;
  frame = 0;
  isPlaying = false;
  hasRunOut = false; // whether it stopped by itself, and has not been moved since
  speed = 1;
  isShowing = false; // whether `frame` has arrived
  hasVideo = null; // null until a file has opened or failed
  onChange = () => {};

  get hasFrame() {
    return Boolean(this.#file);
  }

  get note() {
    return this.#usesSource || this.hasVideo === null ? "" : mediaNote(this.#sentence.piece, this.hasVideo);
  }

  // Where clips stand in for the source, there are no frames between them.
  hasMostOf(span) {
    const seen = sum(this.#parts.map((part) => Math.max(lengthOf(within(span, [part.start, part.end])), 0)));
    return Boolean(this.hasVideo) && 2 * seen >= lengthOf(span);
  }

  open(sentence) {
    this.pause();
    const staysOnSource = this.#usesSource && this.#sentence?.piece === sentence.piece;
    this.#sentence = sentence;
    this.isShowing = false;
    if (staysOnSource) return;
    this.#display(null, null);
    this.#usesSource = sentence.piece.sources.length > 0;
    this.#parts = sourceParts(sentence.piece);
    this.hasVideo = this.#usesSource ? null : false;
  }

  pause() {
    this.#turn++;
    this.isPlaying = this.hasRunOut = false;
    this.#file?.element.pause();
  }

  async seek(frame) {
    this.pause();
    await this.#show(frame, this.#turn);
  }

  async play(from, until) {
    this.pause();
    const turn = this.#turn;
    this.isPlaying = true;
    this.#until = Math.min(until, this.#sentence.piece.end);
    await this.#show(from, turn);
    let before = performance.now();
    while (turn === this.#turn && this.hasVideo && this.frame < this.#until - 1) {
      const element = this.#file?.element;
      if (element) element.playbackRate = this.speed;
      if (element?.paused && !element.ended) element.play().catch(() => {}); // A pause may come before it starts.
      await new Promise(requestAnimationFrame);
      if (turn !== this.#turn) return;
      const now = performance.now();
      const frame = this.#frameAfter((now - before) / 1000);
      before = now;
      if (frame >= this.#until - 1) break;
      if (this.#partAt(frame) === this.#part && !element?.error) this.frame = frame;
      else await this.#show(frame, turn);
      this.onChange();
    }
    if (turn !== this.#turn) return;
    const arrival = this.seek(this.hasVideo ? this.#until - 1 : from);
    this.hasRunOut = true;
    await arrival;
  }

  playOn() {
    this.#until = this.#sentence.piece.end;
  }

  #frameAfter(seconds) {
    if (!this.#file) return this.frame + Math.min(seconds, 0.1) * DATA.rate * this.speed;
    const { element, origin } = this.#file;
    if (element.ended) return this.#part.end;
    return Math.max(this.#part.start - this.#part.skip + (element.currentTime - origin) * DATA.rate, this.frame);
  }

  #partAt(frame) {
    return this.#parts.find((part) => part.start <= frame && frame < part.end) ?? null;
  }

  async #show(wanted, turn) {
    const { piece } = this.#sentence;
    const frame = (this.frame = clamp(Math.floor(wanted), piece.start, piece.end - 1));
    this.isShowing = false;
    this.onChange();
    const part = this.#partAt(frame);
    let file = part && (await openPart(part));
    if (turn !== this.#turn) return;
    if (file) {
      // The middle of the frame, since a browser may round a time on the edge to the frame before.
      const seconds = file.origin + (part.skip + frame - part.start + 0.5) / DATA.rate;
      if (!(await seekTo(file.element, seconds, () => turn === this.#turn))) file = null;
      if (turn !== this.#turn) return;
    }
    if (!file && this.#usesSource) return this.#fallBack(frame, turn);
    this.hasVideo ||= Boolean(file);
    this.isShowing = Boolean(file);
    this.#display(part, file);
    const next = part && this.#parts.find((other) => other.start >= part.end);
    if (next) openPart(next);
    this.onChange();
  }

  async #fallBack(frame, turn) {
    const parts = clipParts(this.#sentence);
    const hasClips = parts.length > 0 && Boolean(await openPart(parts[0]));
    if (turn !== this.#turn) return;
    this.#usesSource = false;
    this.#parts = parts;
    this.hasVideo = hasClips;
    await this.#show(frame, turn);
  }

  #display(part, file) {
    const screen = byId("screen");
    if (file !== this.#file) {
      this.#file?.element.pause();
      screen.replaceChildren(...(file ? [file.element] : []));
    }
    [this.#part, this.#file] = [part, file];
    if (!file) return;
    const [x, y, width, height] = part.box ?? [0, 0, 1, 1];
    const shape = (file.element.videoWidth * width) / (file.element.videoHeight * height);
    for (const [name, value] of Object.entries({ x, y, width, height, shape })) {
      screen.style.setProperty(`--${name}`, value);
    }
  }
}
