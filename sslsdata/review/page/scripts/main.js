// Switches between the pages, and keeps the reviewer told of what is not saved. A reviewer's folder has only the desk.

const PAGES = SAMPLE ? ["review"] : ["overview", "videos", "review", "rejected", ...(DATA.signs ? ["signs"] : [])];
const lastSentence = restorePlace();
let shownPage = null;

function showPage(sentence = null) {
  const page = PAGES.find((name) => location.hash === `#${name}`) ?? PAGES[0];
  if (page === shownPage && !sentence) return;
  shownPage = page;
  for (const name of PAGES) {
    byId(`${name}-page`).hidden = name !== page;
    document.querySelector(`nav [href="#${name}"]`).setAttribute("aria-current", name === page && "page");
  }
  captions.leave();
  review.player.pause();
  if (page !== "review") return;
  fillQueue(sentence ?? review.sentence ?? lastSentence);
  focusDesk();
}

function showDecisions() {
  const { count, unsaved, unfinished } = decisions;
  const judged = SAMPLE && `${number(SENTENCES.filter(verdictOf).length)} of ${number(SENTENCES.length)} judged`;
  const states = [unsaved && `${number(unsaved)} not saved`, unfinished && counted(unfinished, "unfinished move")];
  const state = states.filter(Boolean).join(", ") || (count && "all saved");
  setText("tally", [judged || (count && counted(count, "decision")), state].filter(Boolean).join(", "));
  byId("save").disabled = !count && !unfinished;
  byId("save").classList.toggle("primary", unsaved > 0);
  const warning = "This browser cannot keep more decisions through a reload. Save before you close the page.";
  setText("banner", hasStorageFailed && (unsaved || unfinished) ? warning : "");
  followEdits();
  if (review.sentence && !byId("review-page").hidden) review.redraw();
}

function save() {
  captions.leave();
  const { count, unfinished } = decisions;
  const name = count && decisions.save();
  const next = SAMPLE
    ? "Send that file to whoever sent you this folder."
    : `To apply it, run in its folder: ${commandOf(`import-corrections ${name}`)}`;
  const left = `Not saved: ${counted(unfinished, "unfinished move")}. Set the other edge or press Enter, and save again.`;
  setText("banner", [unfinished && left, name && `Your browser is saving ${name}. ${next}`].filter(Boolean).join(" "));
}

decisions.onChange = showDecisions;
byId("save").onclick = save;
byId("reviewer").value = decisions.typedName;
byId("reviewer").oninput = ({ target }) => decisions.rename(target.value);
addEventListener("beforeunload", (event) => (decisions.unsaved || decisions.unfinished) && event.preventDefault());
addEventListener("hashchange", () => showPage());

document.title = `${DATA.name} · sslsdata ${SAMPLE ? "review" : "report"}`;
setText("name", DATA.name);
document.querySelector('[href="#signs"]').hidden = !DATA.signs;
document.querySelector("nav").hidden = Boolean(SAMPLE);
byId("task").hidden = !SAMPLE;
byId("desk-legend").hidden = Boolean(SAMPLE);
if (!SAMPLE) {
  drawOverview();
  drawRejected();
  drawVideos();
}
if (DATA.signs) drawSigns();
drawControls();
showDecisions();
showPage();
