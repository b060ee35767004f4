"use strict";
// Text enters the page only as text nodes, so nothing in the data can become markup.
const data = JSON.parse(document.getElementById("data").textContent);
const $ = (id) => document.getElementById(id);
const count = (n) => n.toLocaleString("en");

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

function button(label, action) {
  const element = make("button", "", label);
  element.addEventListener("click", action);
  return element;
}

function blocks(items) {
  const changes = { "+": "added", "-": "removed" };
  return items.flatMap(([label, text, kind]) => {
    const lines = () => text.split("\n").map((line) => make("span", changes[line[0]] ?? "", line));
    return [label && make("h3", "", label), make("pre", kind, ...(kind === "diff" ? lines() : [text]))];
  });
}

function offer(select, labels) {
  labels.forEach((label, index) => select.add(new Option(label, index)));
  select.hidden = !labels[0];
}

function goalFilter() {
  const goals = [...document.querySelectorAll(".goal")];
  const texts = goals.map((goal) => goal.firstElementChild.textContent.toLowerCase());
  let limit = 12;
  function update() {
    const [words, status] = [$("goal-search").value.toLowerCase(), $("goal-status").value];
    let found = 0;
    goals.forEach((goal, index) => {
      const matches = texts[index].includes(words) && (!status || goal.dataset.status === status);
      goal.hidden = !matches || ++found > limit;
    });
    $("goal-more").hidden = found <= limit;
    $("goal-more").textContent = `Show all ${count(found)}`;
    $("goal-count").textContent = found ? "" : "Nothing matches.";
  }
  $("goal-search").addEventListener("input", update);
  $("goal-status").addEventListener("input", update);
  $("goal-more").addEventListener("click", () => {
    limit = Infinity;
    update();
  });
  update();
}

function graph({ views, nodes }) {
  const FEW = 12;
  const DEEP = 16;
  let drawn;

  // Draws the first `shown` children, and the rest on request.
  function branch(list, children, shown, noun, depth) {
    for (const [id, edge] of children.slice(0, shown)) list.append(item(id, edge, depth));
    const rest = children.slice(shown);
    if (!rest.length) return list;
    const more = make("li", "", button(`${count(rest.length)} ${noun}`, () => {
      const last = list.children.length - 1;
      more.remove();
      branch(list, rest, 200, noun, 0).children[last].querySelector("summary").focus();
    }));
    list.append(more);
    return list;
  }

  function item(id, edge, depth) {
    const node = nodes[id];
    const again = drawn.has(id) && node.children.length > 0;
    drawn.add(id);
    const summary = make(
      "summary", "",
      edge && make("small", "", edge),
      make("span", `pill ${node.tone}`, node.tag),
      make("code", "", node.label),
      make("small", "", again ? "as above" : node.note),
    );
    const body = make("div", "body", ...blocks(node.blocks));
    const shown = depth > DEEP ? 0 : node.alternatives ? 1 : FEW;
    const noun = node.alternatives && shown ? "more tried" : "more";
    const below = !again && node.children.length && branch(make("ul", ""), node.children, shown, noun, depth + 1);
    return make("li", "", make("details", "", summary, body), below);
  }

  function draw() {
    drawn = new Set();
    $("tree").replaceChildren();
    branch($("tree"), views[$("graph-view").value].roots, FEW, "more", 0);
  }
  offer($("graph-view"), views.map((view) => view.name));
  $("graph-view").addEventListener("input", draw);
  draw();
}

function player(timelines) {
  const panes = document.querySelectorAll(".frame");
  const slider = $("position");
  const subjects = [...new Set(timelines.flatMap((line) => line.frames.map((frame) => frame.subject)))].filter(Boolean);
  let reels, timer;

  function show(position) {
    slider.value = position;
    reels.forEach((frames, side) => {
      const index = Math.min(slider.valueAsNumber, frames.length - 1);
      const frame = frames[index];
      const label = timelines[side].label;
      const where = frame ? [`step ${count(index + 1)} of ${count(frames.length)}`, `at ${frame.at}`, frame.subject] : ["no step"];
      panes[side].dataset.tone = frame?.tone ?? "";
      panes[side].replaceChildren(make("small", "", label && make("b", "", `${label} · `), where.filter(Boolean).join(" · ")));
      if (!frame) return;
      panes[side].append(make(
        "div", "",
        make("h3", "caption", frame.title),
        make("p", "facts", frame.facts.join(" · ")),
        ...blocks(frame.blocks),
        frame.parent != null && button("Go to its parent", () => jump(frame.parent)),
      ));
      panes[side].scrollTop = 0;
    });
  }

  function load() {
    const subject = subjects[$("subject").value - 1];
    reels = timelines.map((line) => line.frames.filter((frame) => !subject || frame.subject === subject));
    slider.max = Math.max(...reels.map((frames) => frames.length)) - 1;
    move(0);
  }

  function pause() {
    timer = clearInterval(timer);
    $("play").textContent = "Play";
  }

  function move(position) {
    pause();
    show(position);
  }

  function jump(position) {
    $("subject").value = 0;
    load();
    move(position);
    $("timeline").scrollIntoView();
    slider.focus({ preventScroll: true });
  }

  function play() {
    if (slider.value === slider.max) show(0);
    $("play").textContent = "Pause";
    timer = setInterval(() => {
      show(slider.valueAsNumber + 1);
      if (slider.value === slider.max) pause();
    }, 1200);
  }

  offer($("subject"), ["Every goal", ...subjects]);
  $("subject").hidden = subjects.length < 2;
  // Two runs line up only on one goal at a time.
  if (timelines.length > 1 && subjects.length) $("subject").value = Math.max(subjects.indexOf(data.first), 0) + 1;
  $("subject").addEventListener("input", load);
  slider.addEventListener("input", () => move(slider.value));
  $("previous").addEventListener("click", () => move(slider.valueAsNumber - 1));
  $("next").addEventListener("click", () => move(slider.valueAsNumber + 1));
  $("play").addEventListener("click", () => (timer ? pause() : play()));
  for (const link of document.querySelectorAll("[data-frame]")) {
    link.addEventListener("click", () => jump(link.dataset.frame));
  }
  load();
}

$("theme").addEventListener("click", () => {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = dark ? "light" : "dark";
});
for (const heading of document.querySelectorAll("section[id] > h2")) {
  const link = make("a", "", heading.textContent);
  link.href = `#${heading.parentElement.id}`;
  document.querySelector("nav").append(link);
}
if ($("goal-search")) goalFilter();
if ($("graph")) graph(data.graph);
if ($("timeline")) player(data.timelines);
