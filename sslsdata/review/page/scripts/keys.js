// Every command has a key, and a button that shows it.

const NUDGE_FRAMES = 5;
const JUMP_SECONDS = [2, 10];
const nudging = (edge, direction) => (fine) => review.nudge(edge, direction * (fine ? 1 : NUDGE_FRAMES));
const stepping = (direction) => (fine) => review.skip(direction * (fine ? 1 : NUDGE_FRAMES), false);
const jumping = (direction) => (far) => review.skip(direction * JUMP_SECONDS[Number(far)] * DATA.rate, true);

// Each press gives the next of these speeds, and then the normal one.
const cycling = (speeds) => () => {
  review.player.speed = speeds[speeds.indexOf(review.player.speed) + 1] ?? 1;
  showPlace();
  review.redraw();
};

// By group: [key, its cap, its label, the command]. A command is told whether Shift is held.
// A reviewer's folder has single pairs, which are judged with the text that they were drawn with.
const COMMANDS = {
  Decide: [
    ["enter", "Enter", "Accept", () => review.accept()],
    ["x", "X", "Reject", () => review.reject()],
    ["u", "U", "Undo", (withShift) => (withShift ? review.redo() : review.undo())],
    ["r", "R", "Redo", () => review.redo()],
    ["delete", "Del", "Clear", () => review.clear()],
  ],
  Start: [
    ["q", "Q", "Earlier", nudging(START, -1)],
    ["w", "W", "Later", nudging(START, 1)],
    ["s", "S", "Here", () => review.markHere(START)],
  ],
  End: [
    ["o", "O", "Earlier", nudging(END, -1)],
    ["p", "P", "Later", nudging(END, 1)],
    ["e", "E", "Here", () => review.markHere(END)],
    !SAMPLE && ["n", "N", "+ Next", () => review.endAndGoOn()],
  ].filter(Boolean),
  Play: [
    [" ", "Space", "Play", () => review.toggle()],
    ["c", "C", "Clip", () => review.replay(0)],
    ["h", "H", "Slow", cycling([0.5])],
    ["f", "F", "Fast", cycling([1.5, 2])],
  ],
  Go: [
    ["j", "J", "−2 s", jumping(-1)],
    ["arrowleft", "←", "−0.2", stepping(-1)],
    ["arrowright", "→", "+0.2", stepping(1)],
    ["l", "L", "+2 s", jumping(1)],
  ],
  Pair: [
    ["arrowup", "↑", "Previous", () => review.step(-1)],
    ["arrowdown", "↓", "Next", () => review.step(1)],
  ],
  Text: [
    !SAMPLE && ["t", "T", "Retype", () => captions.type("retype")],
    !SAMPLE && ["d", "D", "Split", () => captions.split()],
    !SAMPLE && ["m", "M", "Join next", () => captions.join()],
    ["a", "A", "Note", () => captions.type("note")],
  ].filter(Boolean),
};
const BY_KEY = new Map(Object.values(COMMANDS).flatMap((group) => group.map(([key, , , run]) => [key, run])));
BY_KEY.set("backspace", BY_KEY.get("delete"));
const WITH_CONTROL = { z: "u", y: "r" };
const REPEATS_WHILE_HELD = new Set(["q", "w", "o", "p", "j", "l", "arrowleft", "arrowright", "arrowup", "arrowdown"]);
// The second click of a double click would act on a sentence that has not been seen.
const ONCE_A_DOUBLE_CLICK = new Set(["enter", "x", "n", "m"]);

function drawControls() {
  for (const [title, commands] of Object.entries(COMMANDS)) {
    const buttons = commands.map(([key, cap, label, run]) => {
      const button = html("button", { type: "button", "data-key": key }, html("kbd", {}, cap), html("span", {}, label));
      button.onclick = (event) => (event.detail < 2 || !ONCE_A_DOUBLE_CLICK.has(key)) && run(event.shiftKey);
      return button;
    });
    const place = { Pair: "pair-controls", Text: "text-controls" }[title];
    if (place) byId(place).append(...buttons);
    else byId("controls").append(html("div", { role: "group", "aria-label": title }, aside(title), ...buttons));
  }
}

// On a keyboard of another script, the key in the same place does the same.
function keyOf({ key, code }) {
  return (/^[^\x00-\x7f]+$/.test(key) ? code.replace("Key", "") : key).toLowerCase();
}

// A menu keeps the keys only for someone who came to it with Tab.
let cameByTab = false;

function onKey(event) {
  const { target } = event;
  const key = keyOf(event);
  const withControl = event.ctrlKey || event.metaKey;
  cameByTab ||= key === "tab";
  if (withControl && key === "s") {
    event.preventDefault();
    return save();
  }
  if (byId("review-page").hidden || !review.sentence || event.altKey) return;
  if (target.matches("input") || (cameByTab && target.matches("select"))) {
    if (key === "escape" || key === "enter") focusDesk();
    return;
  }
  if (captions.takes(key, event)) return;
  const pressesControl = target.matches("button, a") && (key === "enter" || key === " ");
  const run = BY_KEY.get(withControl ? WITH_CONTROL[key] : key);
  if (!run || pressesControl) return;
  event.preventDefault();
  if (!event.repeat || REPEATS_WHILE_HELD.has(key)) run(event.shiftKey);
}

function focusDesk() {
  if (!byId("review-page").hidden)
    byId(["retype", "note"].includes(captions.mode) ? "typed" : "desk").focus({ preventScroll: true });
}

addEventListener("keydown", onKey);
addEventListener("pointerdown", () => (cameByTab = false));
// After a click, Enter and Space must mean what the page says, and not press that button again.
addEventListener("click", (event) => event.detail && event.target.closest("button, a, option") && focusDesk());
byId("scope").addEventListener("change", () => cameByTab || focusDesk());
