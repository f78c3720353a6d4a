// The reviewer's decisions. Each is kept in the browser as it will stand in the saved file, until it has been imported.

const plain = (text) =>
  text
    .normalize("NFC")
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();

// What finds a sentence again after its captions are edited. See Context in corrections/transcripts.py.
function contextOf(sentence) {
  const { video } = sentence.piece;
  if (SAMPLE) return video.context;
  const texts = (video.texts ??= video.sentences.map((each) => plain(each.text)));
  const place = video.sentences.indexOf(sentence);
  const repeats = (among) => among.filter((text) => text === texts[place]).length;
  return {
    occurrence: repeats(texts.slice(0, place)),
    occurrences: repeats(texts),
    before: texts.slice(Math.max(place - DATA.neighbours, 0), place).reverse(),
    after: texts.slice(place + 1, place + 1 + DATA.neighbours),
  };
}

function identityOf(sentence) {
  const { name, recording, frames } = sentence.piece.video;
  const context = contextOf(sentence);
  return { id: sentence.id, video: name, text: sentence.text, context, recording, duration: frames / DATA.rate };
}

class Decisions {
  #prefix = `sslsdata:${DATA.storageKey}:`;
  #nameKey = SAMPLE ? `sslsdata-name:${DATA.storageKey}` : "sslsdata-name";
  #entries = new Map(); // by storage key: { decision, saved, sent }, with the stamps that have gone into files
  #history = []; // of { sentence, before, after }. A state is { verdict, span }, or null for the workspace's own.
  #undone = [];
  #nameless = SAMPLE?.reviewer ?? `browser-${Math.random().toString(36).slice(2, 6)}`;
  typedName = "";
  #videos = new Map(VIDEOS.map((video) => [video.name, video]));
  #lastTime = 0;
  storageFailed = false;
  onChange = () => {};

  constructor() {
    const imported = new Set(DATA.imported);
    this.#withStorage((storage) => {
      this.typedName = storage.getItem(this.#nameKey) ?? "";
      for (const key of Object.keys(storage).filter((key) => key.startsWith(this.#prefix))) {
        const entry = JSON.parse(storage.getItem(key));
        if (imported.has(Date.parse(entry.decision.decided))) storage.removeItem(key);
        else this.#adopt(key, entry);
      }
    });
    // Two people who give no name are still two reviewers.
    this.#withStorage((storage) => {
      if (!SAMPLE)
        storage.setItem("sslsdata-browser", (this.#nameless = storage.getItem("sslsdata-browser") ?? this.#nameless));
    });
    // Another tab of the same report.
    addEventListener("storage", ({ key, newValue }) => {
      if (!key?.startsWith(this.#prefix)) return;
      this.#adopt(key, JSON.parse(newValue));
      this.onChange();
    });
  }

  get count() {
    return this.#entries.size;
  }

  get unsaved() {
    return [...this.#entries.values()].filter((entry) => !entry.saved).length;
  }

  get #reviewer() {
    return plain(this.typedName) || this.#nameless;
  }

  rename(name) {
    this.typedName = name;
    this.#withStorage((storage) => storage.setItem(this.#nameKey, name));
    for (const [key, entry] of this.#entries) {
      if (!entry.saved) this.#store(key, { ...entry, decision: { ...entry.decision, reviewer: this.#reviewer } });
    }
  }

  // One that `continues` the last decision is undone together with it.
  decide(sentence, verdict, span = null, continues = false) {
    const { decision } = sentence;
    const now =
      decision && decision.verdict !== "undone"
        ? { verdict: decision.verdict, span: decision.end ? spanOf(sentence) : null }
        : null;
    const before = continues && this.#history.at(-1)?.sentence === sentence ? this.#history.pop().before : now;
    this.#history.push({ sentence, before, after: { verdict, span } });
    this.#undone = [];
    this.#set(sentence, { verdict, span });
  }

  // These two give the sentence that changed.
  undo() {
    return this.#travel(this.#history, this.#undone, "before");
  }

  redo() {
    return this.#travel(this.#undone, this.#history, "after");
  }

  // The file holds every decision that is not imported yet, so the newest file is the only one needed.
  save() {
    const lines = [...this.#entries.values()].map((entry) => JSON.stringify(entry.decision)).join(",\n");
    const head = `"sslsdata": "review", "format_version": 1, "sample": ${JSON.stringify(SAMPLE?.name ?? null)}`;
    const file = new Blob([`{${head}, "decisions": [\n${lines}\n]}\n`], { type: "application/json" });
    const time = new Date().toISOString().slice(0, 19).replace("T", "-").replaceAll(":", "");
    const name = `${SAMPLE?.reviewer ?? "review"}-${time}.json`;
    html("a", { href: URL.createObjectURL(file), download: name }).click();
    for (const [key, { decision, saved, sent = [] }] of this.#entries) {
      if (!saved) this.#store(key, { decision, saved: true, sent: [...sent, decision.decided] });
    }
    this.onChange();
    return name;
  }

  #travel(from, to, state) {
    const step = from.pop();
    if (!step) return null;
    to.push(step);
    this.#set(step.sentence, step[state]);
    return step.sentence;
  }

  // A decision names those that it replaces, so that it can never cancel one that its reviewer has not seen.
  #set(sentence, state) {
    const identity = identityOf(sentence);
    const { video, text, recording, context } = identity;
    const key = this.#prefix + JSON.stringify([video, text, recording, context.occurrence, context.occurrences]);
    const earlier = this.#entries.get(key);
    const sent = earlier?.sent ?? (earlier?.saved ? [earlier.decision.decided] : []);
    const { verdict, span } = state ?? { verdict: "undone" };
    const replaces = [...new Set([...sent, ...(state ? sentence.known : [])])];
    // Each time is unique, since files and reports know decisions by their times.
    this.#lastTime = Math.max(Date.now(), this.#lastTime + 1);
    const [start, end] = span ? span.map((frames) => frames / DATA.rate) : [null, null];
    const decided = new Date(this.#lastTime).toISOString();
    const decision = { verdict, start, end, ...identity, reviewer: this.#reviewer, decided, replaces };
    const saysNothing = !replaces.length && ["undone", "withdrawn"].includes(verdict);
    this.#store(key, saysNothing ? null : { decision, saved: false, sent });
    this.onChange();
  }

  #store(key, entry) {
    this.#adopt(key, entry);
    this.#withStorage((storage) => (entry ? storage.setItem(key, JSON.stringify(entry)) : storage.removeItem(key)));
  }

  // A decision whose sentence is no longer on the page is still saved, and the import reports on it.
  #adopt(key, entry) {
    if (entry) this.#entries.set(key, entry);
    else this.#entries.delete(key);
    const sentence = this.#find(...JSON.parse(key.slice(this.#prefix.length)));
    if (!sentence) return;
    sentence.decision = entry?.decision ?? null;
    sentence.piece.rooms = null;
  }

  #find(name, text, recording, occurrence, occurrences) {
    if (SAMPLE) {
      const isMeant = (video) => video.name === name && video.context.occurrence === occurrence;
      return SENTENCES.find((each) => each.text === text && isMeant(each.piece.video));
    }
    const video = this.#videos.get(name);
    if (video?.recording !== recording) return null;
    video.texts ??= video.sentences.map((each) => plain(each.text));
    const wanted = plain(text);
    const repeats = video.sentences.filter((_, place) => video.texts[place] === wanted);
    return repeats.length === occurrences ? repeats[occurrence] : null;
  }

  #withStorage(use) {
    try {
      use(localStorage);
    } catch {
      this.storageFailed = true; // It is full, or switched off.
    }
  }
}

const decisions = new Decisions();
