// Turns the placed tree into SVG. Whatever comes from the graph enters the page as a text node or an attribute's
// value, and never as markup.

const TIP = 4;  // how far an arrow's tip reaches beyond its line
const MOST_LISTED = 12;

function fill(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value !== undefined) made.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) made.append(child);
  return made;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const classes = (flags) => Object.keys(flags).filter((name) => flags[name]).join(" ");
const tint = (colour, strength) => `--colour: ${colour};${strength ? `--strength: ${strength}%` : ""}`;

// Leaves and reaches each point vertically.
const curve = (points) => points.map(({ x, y }, i) => {
  if (i === 0) return `M${x},${y}`;
  const last = points[i - 1];
  const pull = y >= last.y ? (y - last.y) / 2 : Math.min(60, 20 + (last.y - y) / 4);
  return `C${last.x},${last.y + pull} ${x},${y - pull} ${x},${y}`;
}).join("");

// A link's lines, as lists of points, and the tips of its arrows. It branches to reach several ports.
function linesOf(link, group) {
  const { from, to, bends } = link;
  const below = (x) => [0, from.clearance].map((gap) => ({ x, y: from.y + from.height + gap }));
  const above = (x) => [to.clearance + TIP, to.open ? 0 : TIP].map((gap) => ({ x, y: to.y - gap }));
  const starts = from && contacts(link, "from", bends?.[0].x).map(below);
  const ends = to && contacts(link, "to", bends?.at(-1).x).map(above);
  const tips = to && !to.open ? [ends[0].at(-1)] : [];
  if (!bends) {
    // Without a route, a link to the outside is only a stub.
    const stub = ({ x, y }, length) => [{ x, y: y + length }];
    return { tips, lines: [[...(starts?.[0] ?? stub(ends[0][0], -8)), ...(ends?.[0] ?? stub(starts[0][1], 8))]] };
  }
  const [first, last] = [bends[0], bends.at(-1)];
  const heads = (starts ?? [[{ x: first.x, y: 0 }]]).map((start) => [...start, first]);
  const tails = (ends ?? [[{ x: last.x, y: group.height }]]).map((end) => [last, ...end]);
  return { tips, lines: [...heads, bends, ...tails] };
}

class Drawing {
  // `view` has the state of the question, and what to do on a click.
  constructor(view, scheme) {
    Object.assign(this, { view, scheme });
  }

  // Links without a route lie behind the boxes, and grey ones behind the others.
  inside(group) {
    const links = [...group.links, ...group.entries, ...group.exits].filter((link) => link.bends || group.links.length);
    const live = new Set(links.filter((link) => link.edges.some((edge) => this.view.carries(edge))));
    const draw = (routed) => [...links.filter((link) => !live.has(link)), ...live]
      .filter((link) => Boolean(link.bends) === routed)
      .map((link) => this.#link(group, link, live.has(link)));
    return [draw(false), group.children.map((child) => this.#item(child)), draw(true)];
  }

  #link(group, link, live) {
    const { lines, tips } = linesOf(link, group);
    const d = lines.map(curve).join("");
    const tensors = tensorsOn(link.edges);
    const describe = (tensor) => `${nameOf(tensor)}  ${outputOf(tensor).dtype}${outputOf(tensor).shape}`;
    const chosen = link.edges.some((edge) => edge.from === this.view.chosen || edge.to === this.view.chosen);
    const attributes = {
      class: classes({ link: true, control: tensors.length === 0, loose: !link.bends, grey: !live, chosen }),
      "data-tensor": tensors.length === 1 ? nameOf(tensors[0]) : undefined,
      click: (event) => tensors.length > 0 && this.view.pickTensors(tensors, event),
    };
    return svg("g", attributes,
      svg("title", {}, tensors.slice(0, MOST_LISTED).map(describe).join("\n") || "control edge"),
      link.bends && svg("path", { class: "grip", d }),
      svg("path", { class: "line", d }),
      tips.map(({ x, y }) => svg("path", { class: "tip", d: `M${x},${y + TIP}l-3.5,-6h7z` })),
      link.labelAt && svg("text", { x: link.labelAt.x, y: link.labelAt.y + 3.5 }, link.label));
  }

  #item(item) {
    const { colour, strength, note } = this.scheme.paint(item);
    return svg("g", { transform: `translate(${item.x},${item.y})` },
      item.node ? this.#leaf(item, tint(colour, strength)) : this.#group(item, tint(colour, strength)),
      note && !item.open && svg("text", { class: "note", x: item.width + 5, y: 12 }, note));
  }

  #marks(members) {
    return {
      grey: !members.some((node) => this.view.isLit(node)),
      fed: members.some((node) => this.view.fedNodes.has(node)),
      fetched: members.some((node) => this.view.fetchedNodes.has(node)),
      chosen: members.includes(this.view.chosen),
      found: members.some((node) => this.view.found.has(node)),
    };
  }

  #leaf(leaf, style) {
    const { node, width, height } = leaf;
    const subtitle = subtitleOf(leaf);
    const of = (members, flags) => ({
      class: classes({ ...flags, ...this.#marks(members) }), style, "data-name": members[0].name,
      click: (event) => this.view.pickNode(members[0], event),
    });
    return [
      svg("g", of([node], { box: true, node: true }),
        svg("title", {}, `${node.name}\n${node.op}`),
        svg("rect", { class: "face", width, height, rx: node.kind === "input" ? 14 : 6 }),
        svg("text", { class: "name", x: width / 2, y: 17 }, shorten(leaf.label)),
        subtitle && svg("text", { class: "detail", x: width / 2, y: 30 }, subtitle)),
      leaf.rows.map((row, i) => {
        const [name, value] = rowTexts(leaf, row);
        const y = leaf.headHeight + i * ROW_HEIGHT;
        return svg("g", of(row, { row: true }),
          svg("title", {}, row.map((part) => part.name).join("\n")),
          svg("rect", { x: 4, y, width: width - 8, height: ROW_HEIGHT, rx: 2 }),
          svg("text", { x: 10, y: y + 11.5 }, name),
          svg("text", { class: "value", x: width - 10, y: y + 11.5 }, value));
      }),
    ];
  }

  #group(group, style) {
    const { width, height, open } = group;
    const marks = this.#marks(group.members);
    const lit = group.members.filter((node) => this.view.runs(node)).length;
    const count = (lit > 0 && lit < group.members.length ? `${lit.toLocaleString("en")} of ` : "") + subtitleOf(group);
    let filled = 0;
    const bar = (open ? [] : this.scheme.shares(group)).map(([colour, share]) => {
      const [x, length] = [10 + filled, share * (width - 20)];
      filled += length;
      return svg("rect", { class: "share", x, y: height - 7, width: length, height: 3, fill: colour });
    });
    const name = group.ends ? group.label : group.key;
    const face = svg("rect", { class: "face", width, height, rx: 9 });
    const head = svg("g", { class: "head", click: () => this.view.toggle(group) },
      svg("title", {}, name),
      svg("rect", { width, height: open ? HEADER_HEIGHT : height, rx: 9 }),
      svg("path", { class: "chevron", d: open ? "M11,11l4,4l4,-4" : "M12,9l4,4l-4,4" }),
      svg("text", { class: "name", x: 25, y: 17 }, shorten(group.label)),
      !open && svg("text", { class: "detail", x: 25, y: 30 }, count),
      bar);
    if (!open) {
      return svg("g", { class: classes({ scope: true, box: true, ...marks }), style, "data-scope": name },
        svg("rect", { class: "behind", x: 3, y: 3, width, height, rx: 9 }), face, head);
    }
    // Links pass under the title.
    return [svg("g", { class: "open" }, face), this.inside(group),
            svg("g", { class: classes({ scope: true, open, grey: marks.grey }), "data-scope": name }, head)];
  }
}
