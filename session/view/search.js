// The search box. A node matches if its name or its op holds each of the words.

const MOST_MATCHES = 50;

function findNodes(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return [];
  const whole = query.trim().replace(/:\d+$/, "");
  const texts = (node) => (node.searched ??= `${node.name} ${node.op}`.toLowerCase());
  const found = nodes.filter((node) => node.name === whole || words.every((word) => texts(node).includes(word)));
  const closeness = (node) => (node.name === whole ? 2 : node.name.toLowerCase().endsWith(words.at(-1)) ? 1 : 0);
  return found.sort((a, b) => closeness(b) - closeness(a));
}

function attachSearch(input, list, view) {
  let found = [];
  let current = 0;
  const take = (node) => {
    input.blur();
    list.hidden = true;
    view.goTo(node);
  };
  const show = () => {
    list.hidden = input.value.trim() === "";
    list.replaceChildren(
      html("small", {}, found.length > 0 ? plural(found.length, "node") : "No node matches"),
      ...found.slice(0, MOST_MATCHES).map((node, i) =>
        html("div", { class: classes({ match: true, current: i === current }), mousedown: () => take(node) },
          html("span", {}, node.name), html("small", {}, node.op))));
    list.querySelector(".current")?.scrollIntoView({ block: "nearest" });
  };
  input.addEventListener("input", () => {
    [found, current] = [findNodes(input.value), 0];
    show();
    view.mark(found);
  });
  input.addEventListener("focus", show);
  input.addEventListener("blur", () => (list.hidden = true));
  input.addEventListener("keydown", (event) => {
    event.stopPropagation();
    if (event.key === "Enter" && found.length > 0) take(found[current]);
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    event.preventDefault();
    current = clamp(current + (event.key === "ArrowUp" ? -1 : 1), 0, Math.min(MOST_MATCHES, found.length) - 1);
    show();
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/") return;
    event.preventDefault();
    input.select();
  });
}
