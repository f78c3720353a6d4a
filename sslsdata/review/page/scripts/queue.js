// The list of pairs beside the player. The browser remembers which list it is, and the place in it.

const ROW_PIXELS = 62; // See .pair in review.css.
const TALLEST_PIXELS = 8e6; // Browsers cut off taller elements, so longer lists scroll faster.
const PLACE_KEY = `sslsdata-place:${DATA.storageKey}`;
let queue = [];
let listedFrom = SENTENCES; // A split or a join makes that a new array.

const isInOrder = () => !SAMPLE && byId("scope").value === "video";

const scrollPerRow = () => Math.min(ROW_PIXELS, TALLEST_PIXELS / queue.length);
const rowsInView = () => byId("queue").clientHeight / ROW_PIXELS;

// Only the rows in view exist.
function drawQueue() {
  const [list, step] = [byId("queue"), scrollPerRow()];
  byId("spacer").style.height = `${list.clientHeight + (queue.length - rowsInView()) * step}px`;
  const top = list.scrollTop / step;
  byId("rows").style.top = `${list.scrollTop - (top % 1) * ROW_PIXELS}px`;
  byId("rows").replaceChildren(...queue.slice(top, top + rowsInView() + 1).map(queueRow));
}

function queueRow(sentence) {
  const span = shownSpan(sentence);
  const facts = [span && clock(span[START]), notesOn(sentence).length && "has a note", sentence.piece.video.name];
  const row = html(
    "button",
    { type: "button", class: "pair", tabindex: -1, "aria-current": sentence === review.sentence },
    html("span", { class: "line", dir: "auto" }, sentence.text || "(no caption)"),
    (!SAMPLE || verdictOf(sentence) || sentence.draft) && badge(sentence),
    html("span", { class: "line muted" }, facts.filter(Boolean).join(" · ")),
  );
  row.onclick = () => review.select(sentence);
  return row;
}

// A search that is not narrowed to a list also finds sentences that have no pair.
function listPairs(current) {
  const words = searchedFor("pair-search");
  const unreviewed = () => SENTENCES.filter((each) => each.span && !each.asCut.imported);
  const lists = {
    unsure: () => (words ? SENTENCES : unreviewed().sort((a, b) => a.asCut.confidence - b.asCut.confidence)),
    video: () => (current?.piece.video ?? VIDEOS[0])?.sentences ?? [],
    decided: () => SENTENCES.filter((each) => each.imported || each.decision || each.edited !== null),
    unfinished: () => SENTENCES.filter((each) => each.draft),
    unpaired: () => SENTENCES.filter((each) => !each.span),
    disputed: () => SENTENCES.filter((each) => each.dispute),
    noted: () => SENTENCES.filter((each) => notesOn(each).length),
  };
  const all = SAMPLE ? SENTENCES : lists[byId("scope").value]();
  listedFrom = SENTENCES;
  queue = words ? all.filter((each) => hasWords(each, words)) : all;
  drawQueue();
}

// Selects `wanted` if the list holds it, and else the first pair that awaits a decision.
function fillQueue(wanted = null) {
  listPairs(wanted ?? review.sentence);
  setText("nothing", searchedFor("pair-search") ? noMatch("pair-search") : "There are no pairs to show here.");
  review.select(queue.includes(wanted) ? wanted : (queue.find((each) => !verdictOf(each)) ?? queue[0] ?? null));
}

// After a split or a join. If the sentence on the desk is gone, the one before it has taken its text.
function followEdits() {
  const { sentence } = review;
  if (listedFrom === SENTENCES || !sentence) return;
  const { sentences } = sentence.piece;
  const current = sentences.includes(sentence)
    ? sentence
    : sentences[Math.min(sentence.position, sentences.length) - 1];
  listPairs(current);
  if (!queue.includes(current)) listInOrder(current);
  if (current === sentence) showPlace();
  else review.select(current);
}

function chooseList(scope) {
  byId("scope").value = scope;
  byId("pair-search").value = "";
}

function listInOrder(sentence) {
  chooseList("video");
  listPairs(sentence);
}

function openSentence(sentence) {
  chooseList("video");
  location.hash = "review";
  showPage(sentence);
}

function showPlace() {
  const { sentence, player } = review;
  const at = queue.indexOf(sentence);
  setText("queue-count", sentence ? `${number(at + 1)} of ${number(queue.length)}` : "");
  const top = clamp(byId("queue").scrollTop / scrollPerRow(), at + 2 - rowsInView(), at - 1);
  byId("queue").scrollTop = top * scrollPerRow();
  const place = { scope: byId("scope").value, search: byId("pair-search").value, speed: player.speed };
  withStorage((storage) =>
    storage.setItem(PLACE_KEY, JSON.stringify({ ...place, sentence: sentence && identityOf(sentence) })),
  );
}

// Gives the sentence that was on the desk, if the page still has it.
function restorePlace() {
  let place = null;
  withStorage((storage) => (place = JSON.parse(storage.getItem(PLACE_KEY))));
  if (!place) return null;
  [byId("scope").value, byId("pair-search").value, review.player.speed] = [place.scope, place.search, place.speed];
  return place.sentence && sentenceNear(place.sentence);
}

byId("queue").onscroll = drawQueue;
new ResizeObserver(drawQueue).observe(byId("queue"));
byId("scope").onchange = () => fillQueue(isInOrder() ? review.sentence : null);
byId("pair-search").oninput = () => fillQueue(review.sentence);
byId("scope").hidden = Boolean(SAMPLE);
if (!CONFIDENCES.length) byId("scope").options[0].text = "All pairs";
