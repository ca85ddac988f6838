// The page's state, and what each control does to it.

const MOST_BOXES = 1500;  // for the Unfold button

const byId = (id) => document.getElementById(id);

class View {
  question = described.question;  // feeds, fetches and targets
  demand = null;                  // what it needs, unless it fetches nothing
  chosen = null;                  // the node in the panel
  found = new Set();
  colouring = "op";
  hiding = false;

  constructor() {
    document.title = byId("title").textContent = described.title;
    for (const [id] of [...this.question.feeds, ...this.question.fetches]) nodes[id].asked_for = true;
    this.camera = new Camera(byId("canvas"), byId("scene"));
    this.panel = new Panel(this);
    this.#attachControls();
    this.#answer();
    this.showOnly(false);
  }

  #attachControls() {
    const on = (id, action) => byId(id).addEventListener("click", action);
    for (const name of Object.keys(SCHEMES)) {
      on(`by-${name}`, () => {
        this.colouring = name;
        this.draw();
      });
    }
    if (totalSeconds === 0) Object.assign(byId("by-time"), { disabled: true, title: "No run was timed" });
    on("fold", () => {
      for (const group of this.tree.groups) this.tree.setOpen(group, false);
      this.#drawAfresh();
    });
    on("unfold", () => {
      this.tree.unfold(MOST_BOXES);
      this.#drawAfresh();
    });
    on("fit", () => this.camera.fit(this.tree.root));
    on("zoom-in", () => this.camera.zoom(1.4));
    on("zoom-out", () => this.camera.zoom(1 / 1.4));
    const clear = () => {
      this.chosen = null;
      this.ask({ fetches: [], targets: [] });
    };
    on("canvas", (event) => event.target === byId("canvas") && clear());
    addEventListener("keydown", (event) => event.key === "Escape" && clear());
    attachSearch(byId("search"), byId("matches"), this);
  }

  #answer() {
    const { feeds, fetches, targets } = this.question;
    this.demand = fetches.length + targets.length > 0 ? demandOf(this.question) : null;
    this.fedNodes = new Set(feeds.map(([id]) => nodes[id]));
    this.fetchedNodes = new Set([...fetches.map(([id]) => id), ...targets].map((id) => nodes[id]));
  }

  runs(node) {
    return !this.demand || this.demand.needed.has(node);
  }

  isLit(node) {
    return this.runs(node) || this.fedNodes.has(node) || this.fetchedNodes.has(node);
  }

  carries(edge) {
    if (!this.demand) return true;
    return this.runs(edge.to) && (edge.tensor ? this.demand.read.has(keyOf(edge.tensor)) : this.runs(edge.from));
  }

  draw() {
    place(this.tree.root);
    const scheme = SCHEMES[this.colouring](this.tree.visible());
    byId("scene").replaceChildren(svg("g", {}, new Drawing(this, scheme).inside(this.tree.root)));
    byId("legend").replaceChildren(...scheme.legend.map(([text, colour, strength]) =>
      html("span", {}, html("i", { style: tint(colour, strength) }), text)));
    byId("panel").replaceChildren(...this.panel.sections());
    for (const name of Object.keys(SCHEMES)) byId(`by-${name}`).setAttribute("aria-pressed", name === this.colouring);
  }

  // Shows the whole picture if that can be read, and otherwise where the run starts.
  #drawAfresh() {
    this.draw();
    const lit = this.tree.visible().filter((item) => item.members.some((node) => this.isLit(node)));
    const top = lit.map((item) => ({ ...cornerOf(item), item })).sort((a, b) => a.y - b.y).slice(0, 20);
    const middles = top.map(({ x, item }) => x + item.width / 2).sort((a, b) => a - b);
    this.camera.fit(this.tree.root, READABLE_SCALE, middles[middles.length >> 1]);
  }

  // Lays out either the nodes that are lit, or all.
  showOnly(hiding) {
    const open = new Set(this.tree?.groups.filter((group) => group.open).map((group) => group.key));
    this.hiding = hiding;
    this.tree = new Tree(new Set(nodes.filter((node) => !hiding || this.isLit(node))));
    for (const group of this.tree.groups) group.open = open.has(group.key);
    this.tree.unfoldTheMain((node) => this.runs(node));
    this.#drawAfresh();
  }

  // Changes parts of the question.
  ask(change) {
    this.question = { ...this.question, ...change };
    this.#answer();
    const lacksSome = this.hiding && nodes.some((node) => this.isLit(node) && !this.tree.leafOf.has(node));
    if (lacksSome) this.showOnly(false);
    else this.draw();
  }

  // `role` is "feeds" or "fetches".
  toggleTensors(role, tensors) {
    const keys = new Set(tensors.map(keyOf));
    const others = this.question[role].filter((tensor) => !keys.has(keyOf(tensor)));
    this.ask({ [role]: others.length < this.question[role].length ? others : [...others, ...tensors] });
  }

  pickTensors(tensors, event) {
    this.chosen = tensors.length === 1 ? nodes[tensors[0][0]] : null;
    if (event?.altKey || event?.shiftKey) this.toggleTensors(event.altKey ? "feeds" : "fetches", tensors);
    else this.ask({ fetches: tensors, targets: [] });
  }

  pickNode(node, event) {
    if (node.outputs.length > 0) return this.pickTensors([[node.id, 0]], event);
    this.chosen = node;
    const { fetches, targets } = event?.shiftKey ? this.question : { fetches: [], targets: [] };
    this.ask({ fetches, targets: [...new Set([...targets, node.id])] });
  }

  toggle(group) {
    this.camera.keepStill(group, () => {
      this.tree.setOpen(group, !group.open);
      this.draw();
    });
  }

  // Brings a node into view, and into the panel. The question stays as it is.
  goTo(node) {
    if (!this.tree.leafOf.has(node)) this.showOnly(false);
    this.chosen = node;
    this.tree.reveal(node);
    this.draw();
    this.camera.centre(this.tree.leafOf.get(node));
    byId("panel").scrollTop += byId("chosen").getBoundingClientRect().top - innerHeight / 2;
  }

  mark(found) {
    this.found = new Set(found);
    this.draw();
  }
}

// The layout library is a module, and so has run only by then.
addEventListener("DOMContentLoaded", () => new View());
