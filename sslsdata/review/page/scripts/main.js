// Switches between the pages. A reviewer's folder has only the desk.

const PAGES = SAMPLE ? ["review"] : ["overview", "videos", "review", "rejected", ...(DATA.signs ? ["signs"] : [])];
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

addEventListener("hashchange", () => showPage());
matchMedia("(prefers-color-scheme: dark)").onchange = () => {
  videoList.refresh();
  showDecisions();
};

document.title = `${DATA.name} · sslsdata ${SAMPLE ? "review" : "report"}`;
setText("name", DATA.name);
for (const link of document.querySelectorAll("nav a")) link.hidden = !PAGES.includes(link.hash.slice(1));
byId("task").hidden = !SAMPLE;
if (!SAMPLE) {
  drawOverview();
  drawRejected();
  listVideos();
}
if (DATA.signs) drawSigns();
drawControls();
showDecisions();
showPage();
