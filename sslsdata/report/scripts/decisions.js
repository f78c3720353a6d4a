// The reviewer's decisions. Each is kept in the browser as it will stand in the saved file, until it has been imported.

const plain = (text) =>
  text
    .normalize("NFC")
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();

// What finds a sentence again after its captions are edited. See Context in store/transcripts.py.
function contextOf(sentence) {
  const { video } = sentence.piece;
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
  #entries = new Map(); // by storage key: { decision, saved }
  #history = [];
  #videos = new Map(VIDEOS.map((video) => [video.name, video]));
  #lastTime = 0;
  storageFailed = false;
  onChange = () => {};

  constructor() {
    const imported = new Set(DATA.imported);
    this.#withStorage((storage) => {
      for (const key of Object.keys(storage).filter((key) => key.startsWith(this.#prefix))) {
        const entry = JSON.parse(storage.getItem(key));
        if (imported.has(Date.parse(entry.decision.decided))) storage.removeItem(key);
        else this.#adopt(key, entry);
      }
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

  decide(sentence, verdict, span = null) {
    this.#history.push([sentence, verdictOf(sentence), isFixed(sentence) ? spanOf(sentence) : null, sentence.decision]);
    this.#set(sentence, verdict, span);
  }

  // Gives the sentence whose decision was undone.
  undo() {
    if (!this.#history.length) return null;
    const [sentence, verdict, span, earlier] = this.#history.pop();
    this.#set(sentence, verdict ?? "withdrawn", span, !earlier);
    return sentence;
  }

  // The file holds every decision that is not imported yet, so the newest file is the only one needed.
  save() {
    const decisions = [...this.#entries.values()].map((entry) => entry.decision);
    const lines = decisions.map((decision) => JSON.stringify(decision)).join(",\n");
    const file = new Blob([`{"sslsdata": "review", "format_version": 1, "decisions": [\n${lines}\n]}\n`], {
      type: "application/json",
    });
    const name = `review-${new Date().toISOString().slice(0, 19).replace("T", "-").replaceAll(":", "")}.json`;
    html("a", { href: URL.createObjectURL(file), download: name }).click();
    for (const [key, { decision, saved }] of this.#entries) {
      if (!saved) this.#store(key, { decision, saved: true, everSaved: true });
    }
    this.onChange();
    return name;
  }

  #set(sentence, verdict, span, restoresWorkspace = false) {
    const identity = identityOf(sentence);
    const { video, text, recording, context } = identity;
    const key = this.#prefix + JSON.stringify([video, text, recording, context.occurrence, context.occurrences]);
    // Once a decision is in a file, only a later one can cancel it.
    const everSaved = Boolean(this.#entries.get(key)?.everSaved);
    const saysNothing = !everSaved && (restoresWorkspace || (verdict === "withdrawn" && !sentence.imported));
    // Each time is unique, since the next report knows the imported decisions by their times.
    this.#lastTime = Math.max(Date.now(), this.#lastTime + 1);
    const [start, end] = span ? span.map((frames) => frames / DATA.rate) : [null, null];
    const decision = { verdict, start, end, ...identity, decided: new Date(this.#lastTime).toISOString() };
    this.#store(key, saysNothing ? null : { decision, saved: false, everSaved });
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
    const [name, text, recording, occurrence, occurrences] = JSON.parse(key.slice(this.#prefix.length));
    const video = this.#videos.get(name);
    if (video?.recording !== recording) return;
    video.texts ??= video.sentences.map((each) => plain(each.text));
    const wanted = plain(text);
    const repeats = video.sentences.filter((_, place) => video.texts[place] === wanted);
    if (repeats.length === occurrences) repeats[occurrence].decision = entry?.decision ?? null;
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
