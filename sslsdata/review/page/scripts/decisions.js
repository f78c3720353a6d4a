// The reviewer's decisions: a log that the browser keeps until they are imported. What the page shows is that log,
// played over the report's data. So a reload, an undo and a second tab all come down to playing it again.

const plain = (text) =>
  text
    .normalize("NFC")
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
const plainTextOf = (sentence) => (sentence.plainText ??= plain(sentence.text));

// What finds a sentence again after its captions are edited. See Context in store/texts.py.
function identityOf(sentence) {
  const { name, recording, frames, sentences, context } = sentence.piece.video;
  const [texts, place] = [sentences.map(plainTextOf), sentences.indexOf(sentence)];
  const repeats = (among) => among.filter((text) => text === texts[place]).length;
  return {
    id: sentence.id,
    video: name,
    text: sentence.text,
    context: context ?? {
      occurrence: repeats(texts.slice(0, place)),
      occurrences: repeats(texts),
      before: texts.slice(Math.max(place - DATA.neighbours, 0), place).reverse(),
      after: texts.slice(place + 1, place + 1 + DATA.neighbours),
    },
    recording,
    duration: frames / DATA.rate,
  };
}

// In a reviewer's folder the videos have no names, and each has one pair.
const VIDEOS_BY_NAME = new Map(VIDEOS.map((video) => [SAMPLE ? video.sentences[0].id : video.name, video]));
const videoOf = (decision) => VIDEOS_BY_NAME.get(SAMPLE ? decision.id : decision.video);

// None for a decision whose sentence is no longer on the page. It is still saved, and the import reports on it.
function sentenceOf(decision) {
  const video = videoOf(decision);
  if (video?.recording !== decision.recording) return null;
  if (SAMPLE) return video.sentences[0];
  const wanted = plain(decision.text);
  const repeats = video.sentences.filter((each) => plainTextOf(each) === wanted);
  return repeats.length === decision.context.occurrences ? repeats[decision.context.occurrence] : null;
}

// The sentence, or the one that stands in its place now that its text has changed.
function sentenceNear(decision) {
  const { recording, sentences } = videoOf(decision) ?? {};
  const followsTheSame = (_, at) => sentences[at - 1]?.text === decision.context.before[0];
  return sentenceOf(decision) ?? (recording === decision.recording ? sentences.find(followsTheSame) : null);
}

const regroups = ({ verdict, texts, joins }) => verdict === "edited" && texts.length + joins.length > 1;
// The stamps of the decisions that this one ends. A sentence that is only retyped keeps its decision.
const endedBy = (decision) => (decision.verdict !== "edited" || regroups(decision) ? (decision.replaces ?? []) : []);

let hasStorageFailed = false; // The browser's storage may be full, or switched off.

function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    hasStorageFailed = true;
  }
}

class Decisions {
  #prefix = `sslsdata:${DATA.storageKey}:`;
  #nameKey = SAMPLE ? `sslsdata-name:${DATA.storageKey}` : "sslsdata-name";
  // By storage key. An entry has its `decision`, as it will stand in the file, and the `step` that one undo takes back.
  // It may be `saved` or `isUndone`, and it `leads` if the next sentence starts at its end. One that has `guessed`
  // edges is an unfinished move, which stays out of the file.
  #entries = new Map();
  #silent = new WeakSet(); // entries that a later one replaces, or that say nothing
  #parts = new Map(); // the sentences that splits have added, so that lists can hold on to them
  #nameless = SAMPLE?.reviewer ?? `browser-${Math.random().toString(36).slice(2, 6)}`;
  #lastTime = 0;
  typedName = "";
  onChange = () => {};

  constructor() {
    withStorage((storage) => {
      this.typedName = storage.getItem(this.#nameKey) ?? "";
      for (const key of Object.keys(storage).filter((key) => key.startsWith(this.#prefix)))
        this.#entries.set(key, { ...JSON.parse(storage.getItem(key)), key });
      // Two people who give no name are still two reviewers.
      if (!SAMPLE)
        storage.setItem("sslsdata-browser", (this.#nameless = storage.getItem("sslsdata-browser") ?? this.#nameless));
    });
    this.#forgetImported();
    for (const video of new Set(this.#log.map(({ decision }) => videoOf(decision)))) this.#play(video);
    addEventListener("storage", ({ key, oldValue, newValue }) => {
      if (!key?.startsWith(this.#prefix)) return;
      if (newValue) this.#entries.set(key, { ...JSON.parse(newValue), key });
      else this.#entries.delete(key);
      this.#play(videoOf(JSON.parse(newValue ?? oldValue).decision));
      this.onChange();
    });
  }

  get count() {
    return this.#inFile.length;
  }

  get unsaved() {
    return this.#inFile.filter((entry) => !entry.saved).length;
  }

  get unfinished() {
    return SENTENCES.filter((sentence) => sentence.draft).length;
  }

  rename(name) {
    this.typedName = name;
    withStorage((storage) => storage.setItem(this.#nameKey, name));
    for (const entry of this.#log.filter((each) => !each.saved))
      this.#store(entry, { decision: { ...entry.decision, reviewer: this.reviewer } });
  }

  // These two give the step. A decision with the same `step` is undone together with it.
  decide(sentence, verdict, span = null, { step, guessed, leads } = {}) {
    const last = sentence.draft ?? sentence.entry;
    // A key that is held would otherwise fill the storage.
    if (step && last?.step === step && !last.saved) this.#remove(last);
    const [start, end] = span ? span.map((frames) => frames / DATA.rate) : [null, null];
    return this.record(sentence, { verdict, start, end }, { step, leads, guessed: guessed?.length ? guessed : null });
  }

  record(sentence, fields, details = {}) {
    for (const { key } of this.#log.filter((each) => each.isUndone)) this.#remove({ key });
    const step = details.step ?? this.#now();
    this.#add({ ...fields, ...identityOf(sentence) }, { ...details, step });
    this.onChange();
    return step;
  }

  // These two give the first decision of the step, or none.
  undo() {
    const entries = this.#stepOf(this.#log.findLast((entry) => entry.step && !entry.isUndone)?.step);
    for (const entry of entries) {
      this.#store(entry, { isUndone: true });
      const { id, video, text, context, recording, duration, decided } = entry.decision;
      const cancelled = { verdict: "undone", id, video, text, context, recording, duration, replaces: [decided] };
      if (entry.saved) this.#add(cancelled);
      else this.#play(videoOf(entry.decision));
    }
    this.onChange();
    return entries[0]?.decision;
  }

  // A step is the time at which it was first made. Its entries move to the end of the log whenever it is redone.
  redo() {
    const steps = this.#log.filter((entry) => entry.isUndone).map((entry) => entry.step);
    const entries = this.#stepOf(steps.sort()[0]);
    for (const { key, decision, step, guessed, leads } of entries) {
      this.#remove({ key });
      this.#add(decision, { step, guessed, leads });
    }
    this.onChange();
    return entries[0]?.decision;
  }

  // The file holds every decision that is not imported yet, so the newest file is the only one needed.
  save() {
    const lines = this.#inFile.map((entry) => JSON.stringify(entry.decision)).join(",\n");
    const head = `"sslsdata": "review", "format_version": 1, "sample": ${JSON.stringify(SAMPLE?.name ?? null)}`;
    const file = new Blob([`{${head}, "decisions": [\n${lines}\n]}\n`], { type: "application/json" });
    const time = new Date().toISOString().slice(0, 19).replace("T", "-").replaceAll(":", "");
    const name = `${SAMPLE?.reviewer ?? "review"}-${time}.json`;
    html("a", { href: URL.createObjectURL(file), download: name }).click();
    for (const entry of this.#inFile) this.#store(entry, { saved: true });
    this.onChange();
    return name;
  }

  get reviewer() {
    return plain(this.typedName) || this.#nameless;
  }

  get #log() {
    return [...this.#entries.values()].sort((a, b) => (a.decision.decided < b.decision.decided ? -1 : 1));
  }

  get #inFile() {
    return this.#log.filter((entry) => !entry.isUndone && !entry.guessed && !this.#silent.has(entry));
  }

  #stepOf(step) {
    return step ? this.#log.filter((entry) => entry.step === step) : [];
  }

  // A decision names those that it replaces, so that it can never cancel one that its reviewer has not seen.
  #add(fields, details = {}) {
    const sentence = fields.verdict !== "undone" && sentenceOf(fields);
    const covered = sentence
      ? sentence.piece.sentences.slice(sentence.position).slice(0, 1 + (fields.joins?.length ?? 0))
      : [];
    const seen = covered.flatMap((each) => (fields.verdict === "noted" ? each.noteStamps : each.stamps));
    const [decided, replaces] = [this.#now(), [...new Set([...(fields.replaces ?? []), ...seen])]];
    const decision = { ...fields, reviewer: this.reviewer, decided, replaces };
    this.#store({ ...details, key: this.#prefix + decided }, { decision });
    this.#play(videoOf(decision));
  }

  // Each time is unique, since files and reports know decisions by their times.
  #now() {
    const latest = Date.parse(this.#log.at(-1)?.decision.decided) || 0;
    this.#lastTime = Math.max(Date.now(), this.#lastTime + 1, latest + 1);
    return new Date(this.#lastTime).toISOString();
  }

  #play(video) {
    if (!video) return;
    const before = video.sentences;
    for (const piece of video.pieces)
      piece.sentences = piece.original.map((each) => Object.assign(each, each.asCut, UNDECIDED));
    renumber(video);
    const log = this.#log.filter(({ decision }) => videoOf(decision) === video);
    const unsent = new Set(log.filter((entry) => !entry.saved).map(({ decision }) => decision.decided));
    for (const entry of log) this.#silent.delete(entry);
    const live = log.filter((entry) => !entry.isUndone);
    const ended = new Set(live.flatMap(({ decision }) => endedBy(decision)));
    for (const entry of live) {
      // An unfinished move is in no file, so only the page can keep it with a sentence whose text has changed.
      const isOpen = entry.guessed && !ended.has(entry.decision.decided);
      const sentence = (isOpen ? sentenceNear : sentenceOf)(entry.decision);
      if (sentence) this.#apply(entry, sentence, unsent);
    }
    if (before.length !== video.sentences.length || before.some((each, at) => each !== video.sentences[at]))
      SENTENCES = VIDEOS.flatMap((each) => each.sentences);
  }

  #apply(entry, sentence, unsent) {
    const { decision } = entry;
    const { verdict, decided, replaces = [] } = decision;
    if (verdict === "edited") return this.#applyEdit(entry, sentence);
    if (verdict === "undone") {
      if (sentence.asCut.stamps.some((stamp) => replaces.includes(stamp))) sentence.decision ??= decision;
    } else if (verdict === "noted") {
      this.#silence(sentence.noteEntry);
      Object.assign(sentence, { noteEntry: entry, noteStamps: [...sentence.noteStamps, decided] });
    } else {
      sentence.stamps = [...sentence.stamps, ...replaces, decided];
      sentence.draft = entry.guessed ? entry : null;
      if (entry.guessed) return;
      const saysNothing = verdict === "withdrawn" && replaces.every((stamp) => unsent.has(stamp));
      this.#silence(sentence.entry, saysNothing && entry);
      Object.assign(sentence, { entry, decision: saysNothing ? null : decision });
    }
  }

  // The parts of a split or a join are decided anew.
  #applyEdit({ decision, step }, sentence) {
    const { piece, position } = sentence;
    const old = piece.sentences.slice(position, position + 1 + decision.joins.length);
    const spans = old.map((each) => each.span).filter(Boolean);
    const edited = sentence.edited ?? old.map((each) => each.text).join(" ");
    const [shared, found] = [{ plainText: null, searched: null, edited }, old.flatMap((each) => each.spotted)];
    if (regroups(decision)) {
      this.#silence(...old.map((each) => each.entry));
      for (const name of ["entry", "draft", "decision", "imported", "dispute", "withheld", "confidence"])
        shared[name] = null;
      shared.span = spans.length ? [spans[0][START], spans.at(-1)[END]] : null;
      shared.stamps = old.flatMap((each) => each.stamps);
    }
    const parts = decision.texts.map((text, at) => {
      const own = { text, spotted: found.filter(([word]) => folded(text).includes(folded(word))) };
      if (!at) return Object.assign(sentence, shared, own);
      if (!this.#parts.has(step + at)) this.#parts.set(step + at, {});
      const unnoted = { id: null, notes: {}, noteEntry: null, noteStamps: [] };
      return Object.assign(this.#parts.get(step + at), sentence, own, unnoted);
    });
    piece.sentences.splice(position, old.length, ...parts);
    renumber(piece.video);
  }

  #silence(...entries) {
    for (const entry of entries.filter(Boolean)) this.#silent.add(entry);
  }

  // With them go the entries that they replaced, which would otherwise come back into force.
  #forgetImported() {
    const imported = new Set(DATA.imported);
    const done = this.#log.map((entry) => entry.decision).filter(({ decided }) => imported.has(Date.parse(decided)));
    const gone = new Set(done.flatMap((decision) => [decision.decided, ...endedBy(decision)]));
    for (const { key } of this.#log.filter(({ decision }) => gone.has(decision.decided))) this.#remove({ key });
  }

  #store(entry, changes) {
    this.#entries.set(entry.key, Object.assign(entry, changes));
    withStorage((storage) => storage.setItem(entry.key, JSON.stringify({ ...entry, key: undefined })));
  }

  #remove({ key, decision }) {
    this.#entries.delete(key);
    withStorage((storage) => storage.removeItem(key));
    if (decision) this.#play(videoOf(decision));
  }
}

const decisions = new Decisions();
