// Where the frames of a piece come from: its source videos if the browser can play them, and else its pairs' clips.
// A part is one file's stretch of the clock: { urls, start, end, skip, box }, with `skip` frames of the file before it.

const OPEN_FILES = 6;
const SEEK_TRIES = 30;
const openFiles = new Map();

function sourceParts(piece) {
  let start = piece.start;
  return piece.sources.map(([path, skip, frames, box]) => {
    const urls = DATA.sourceFolders.map((folder) => folder + path);
    return { urls, start, end: (start += frames), skip, box };
  });
}

// The pair's own clip comes first, since clips may overlap.
function clipParts(sentence) {
  return [sentence, ...sentence.piece.original]
    .filter((each) => each.clip)
    .map(({ clip, asCut: { span } }) => ({ urls: [clip], start: span[0], end: span[1], skip: 0, box: null }));
}

// Gives { element, origin }, or null if the part cannot be played.
async function openPart(part) {
  const key = part.urls[0];
  const opening = openFiles.get(key) ?? openFirst(part.urls);
  openFiles.delete(key);
  openFiles.set(key, opening);
  if (openFiles.size > OPEN_FILES) {
    const [oldest, closing] = openFiles.entries().next().value;
    openFiles.delete(oldest);
    closing.then((file) => file && release(file.element));
  }
  const file = await opening;
  // A shorter file of this name is not the one that was cut.
  const isWhole = file && !(file.element.duration + 1 < (part.skip + part.end - part.start) / DATA.rate);
  return isWhole ? file : null;
}

async function openFirst(urls) {
  for (const url of urls) {
    const element = html("video", { preload: "auto", playsinline: "" });
    element.muted = true;
    // Our clock starts at the first frame. A browser's may start earlier, with the sound or the file's timestamps.
    const firstFrame = new Promise((done) => element.requestVideoFrameCallback((_, { mediaTime }) => done(mediaTime)));
    element.src = url;
    // A browser that lacks the video's codec still opens the sound.
    if ((await nextEvent(element, "loadeddata")) && element.videoWidth) {
      // A browser need not announce the frames of an element that is not on the page.
      const guess = new Promise((done) => setTimeout(done, 2000, element.currentTime));
      return { element, origin: await Promise.race([firstFrame, guess]) };
    }
    release(element);
  }
  return null;
}

// Chromium takes an MP4 whose timestamps start late to end early, and learns better only as it reads on.
async function seekTo(element, seconds, isWanted) {
  for (let tries = 0, reached = -1; tries < SEEK_TRIES && !element.error && isWanted(); tries++) {
    const end = element.duration;
    element.currentTime = seconds;
    if (!(await nextEvent(element, "seeked"))) return false;
    if (seconds <= end) return true;
    if (end === reached) return seconds - end < 0.1;
    reached = end;
  }
  return false;
}

// False if the element fails first.
function nextEvent(element, name) {
  return new Promise((done) => {
    const listening = new AbortController();
    const finish = ({ type }) => {
      listening.abort();
      done(type === name);
    };
    for (const type of [name, "error"]) element.addEventListener(type, finish, { signal: listening.signal });
  });
}

function release(element) {
  element.removeAttribute("src");
  element.load();
}

// What to tell the reviewer when the source cannot be shown.
function mediaNote(piece, hasClips) {
  if (SAMPLE) return "This footage is missing or cannot be played. Unpack the whole folder, with “footage” in it.";
  if (!piece.sources.length) return "This corpus has features but no video, so there is nothing to watch or review.";
  const cause = "The source video is not on this computer, or this browser cannot play its format";
  if (hasClips) return `${cause}. The neighbouring clips stand in for it, without the pauses between them.`;
  const remedy = piece.sentences.some((sentence) => sentence.clip)
    ? "Its clips are missing too: keep the folder “clips” beside this page."
    : "No clips were written: run “sslsdata segment-corpus” without --no-clips.";
  return `${cause}. ${remedy}`;
}
