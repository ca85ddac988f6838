// The side panel: what the run needs, and then all about the chosen node.

const HINTS = [
  "Click a node or an edge to see what fetching it would run. Shift-click fetches one more, and Alt-click feeds.",
  "Click a scope to unfold it. Drag or scroll to move, and hold Ctrl to zoom.",
];

function section(title, items, describe) {
  if (items.length === 0) return null;
  const list = html("ul", {}, items.slice(0, MOST_LISTED).map((item) => html("li", {}, describe(item))));
  const more = html("button", { class: "more", click: () => {
    for (const item of items.slice(MOST_LISTED)) list.append(html("li", {}, describe(item)));
    more.remove();
  } }, `${(items.length - MOST_LISTED).toLocaleString("en")} more`);
  return [html("h3", {}, title), list, items.length > MOST_LISTED && more];
}

class Panel {
  constructor(view) {
    this.view = view;
  }

  #nodeLink(node, text = node.name) {
    return html("button", { class: "name", click: () => this.view.goTo(node) }, text);
  }

  #tensor(tensor) {
    const { dtype, shape } = outputOf(tensor);
    return html("div", {}, this.#nodeLink(nodes[tensor[0]], nameOf(tensor)), html("small", {}, `${dtype} ${shape}`));
  }

  #toggle(role, tensor, text) {
    const pressed = this.view.question[role].some((other) => keyOf(other) === keyOf(tensor));
    return html("button", { class: `toggle ${role}`, "aria-pressed": `${pressed}`,
                            click: () => this.view.toggleTensors(role, [tensor]) }, text);
  }

  #run() {
    const { question, demand } = this.view;
    const feeds = section("Fed", question.feeds,
      (tensor) => [this.#tensor(tensor), this.#toggle("feeds", tensor, "feed")]);
    if (!demand) return [html("h2", {}, plural(nodes.length, "node")), feeds];
    const needed = [...demand.needed].sort((a, b) => a.id - b.id);
    const asked = [...question.feeds, ...question.fetches].map(([id]) => id).concat(question.targets);
    const timed = needed.filter((node) => node.seconds > 0).sort((a, b) => b.seconds - a.seconds);
    return [
      html("h2", { id: "runs" }, `Runs ${needed.length.toLocaleString("en")} of ${plural(nodes.length, "node")}`),
      html("div", { class: "meter" }, html("div", { style: `width: ${100 * needed.length / nodes.length}%` })),
      html("div", { class: "buttons" },
        html("button", { id: "hide", click: () => this.view.showOnly(!this.view.hiding) },
          this.view.hiding ? "Show all" : "Hide the rest"),
        html("button", { id: "clear", click: () => this.view.ask({ fetches: [], targets: [] }) }, "Clear")),
      asked.some((id) => nodes[id].inside) &&
        html("p", { class: "warning" }, "A session cannot feed or fetch inside a loop or a branch."),
      section("Fetched", question.fetches, (tensor) => this.#tensor(tensor)),
      section("Targets", question.targets, (id) => this.#nodeLink(nodes[id])),
      feeds,
      section("Must be fed", needed.filter((node) => node.kind === "input"), (node) => this.#tensor([node.id, 0])),
      section("Cannot run", needed.filter((node) => node.error),
        (node) => [this.#nodeLink(node), html("small", {}, node.op)]),
      this.view.colouring === "time" && section(`Costliest, of ${duration(secondsIn(timed))}`, timed,
        (node) => [this.#nodeLink(node), html("small", {}, duration(node.seconds))]),
    ];
  }

  #node(node) {
    const percent = (100 * node.seconds / totalSeconds).toFixed(1);
    const time = node.seconds > 0 && `${duration(node.seconds)}, ${percent}% of the run`;
    const facts = [["op", node.op], ["device", node.device], ["time", time], ["fused with", node.fused_with],
                   ["declared", node.declared_at]];
    const table = (pairs) =>
      html("dl", {}, pairs.map(([key, value]) => value && [html("dt", {}, key), html("dd", {}, value)]));
    const attrs = Object.entries(node.attrs);
    return [
      html("h2", { id: "chosen" }, node.name),
      table(facts),
      node.error && html("p", { class: "warning" }, node.error),
      section("Outputs", node.outputs.map((_, index) => [node.id, index]), (tensor) =>
        [this.#tensor(tensor), this.#toggle("fetches", tensor, "fetch"), this.#toggle("feeds", tensor, "feed")]),
      section("Inputs", node.inputs, (tensor) => this.#tensor(tensor)),
      section("Waits for", node.after, (id) => this.#nodeLink(nodes[id])),
      section("Read by", [...new Set(node.readers.map((edge) => edge.to))], (reader) => this.#nodeLink(reader)),
      attrs.length > 0 && [html("h3", {}, "Attrs"), table(attrs)],
    ];
  }

  sections() {
    return [html("section", {}, this.#run(), described.note && html("p", { class: "warning" }, described.note)),
            html("section", {}, this.view.chosen ? this.#node(this.view.chosen) : HINTS.map((t) => html("p", {}, t)))];
  }
}
