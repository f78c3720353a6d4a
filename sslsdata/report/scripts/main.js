// Switches between the pages, and keeps the reviewer told of what is not saved.

const PAGES = ["overview", "videos", "review", "rejected", ...(DATA.signs ? ["signs"] : [])];
let shownPage = null;

function showPage(sentence = null) {
  const page = PAGES.find((name) => location.hash === `#${name}`) ?? PAGES[0];
  if (page === shownPage && !sentence) return;
  shownPage = page;
  for (const name of PAGES) {
    byId(`${name}-page`).hidden = name !== page;
    document.querySelector(`nav [href="#${name}"]`).setAttribute("aria-current", name === page && "page");
  }
  review.player.pause();
  if (page === "videos") videoList.refresh();
  if (page !== "review") return;
  fillQueue(sentence ?? review.sentence);
  byId("desk").focus();
}

function showDecisions() {
  const { count, unsaved, storageFailed } = decisions;
  setText(
    "tally",
    count ? `${counted(count, "decision")}, ${unsaved ? `${number(unsaved)} not saved` : "all saved"}` : "",
  );
  byId("save").disabled = !count;
  byId("save").classList.toggle("primary", unsaved > 0);
  const warning = "This browser cannot keep more decisions through a reload. Save before you close the page.";
  if (unsaved) setNote("banner", storageFailed ? warning : "");
  if (review.sentence && shownPage === "review") review.redraw();
}

byId("save").onclick = () => {
  const name = decisions.save();
  setNote("banner", `Your browser is saving ${name}. To apply it, run: sslsdata import-corrections ${name}`);
};
addEventListener("beforeunload", (event) => decisions.unsaved && event.preventDefault());
addEventListener("hashchange", () => showPage());
matchMedia("(prefers-color-scheme: dark)").onchange = () => {
  videoList.refresh();
  showDecisions();
};

document.title = `${DATA.name} · sslsdata report`;
setText("name", DATA.name);
decisions.onChange = showDecisions;
drawOverview();
drawRejected();
if (DATA.signs) drawSigns();
else document.querySelector('nav [href="#signs"]').remove();
drawControls();
listVideos();
showDecisions();
showPage();
