// The three ways to colour boxes. Each gives an item its `paint`, a group its `shares` of paints, and a legend.

const KINDS = new Map([
  ["input", ["input", "#2fa866"]],
  ["product", ["product", "#3b78e7"]],
  ["pointwise", ["pointwise", "#ee9b2d"]],
  ["other", ["other math", "#1fb0b8"]],
  ["layout", ["layout", "#a98467"]],
  ["variable", ["variable", "#9b62e0"]],
  ["state", ["state", "#e060ae"]],
  ["flow", ["control flow", "#c2b21f"]],
  ["constant", ["constant, copy", "#8a94a6"]],
  ["fault", ["cannot run", "#e5393b"]],
]);
const NEUTRAL = "#8a94a6";
const SCOPE = "#56699b";
const HOT = "#e8471f";
const DEVICE_COLOURS = ["#3b78e7", "#2fa866", "#ee9b2d", "#9b62e0", "#e060ae", "#1fb0b8", "#c2b21f", "#a98467"];

const devices = [...new Set(nodes.map((node) => node.device).filter(Boolean))].sort();
const totalSeconds = secondsIn(nodes);

// `entryOf` gives a node's [text, colour].
function byCategory(entryOf, legend) {
  const shares = (item) => [...groupBy(item.members, (node) => entryOf(node)[1])]
    .map(([colour, members]) => [colour, members.length / item.members.length]).sort();
  return { paint: (item) => ({ colour: item.node ? entryOf(item.node)[1] : SCOPE }), shares, legend };
}

const SCHEMES = {
  op() {
    const entryOf = (node) => KINDS.get(node.kind) ?? KINDS.get("constant");
    const present = new Set(nodes.map(entryOf));
    return byCategory(entryOf, [...KINDS.values()].filter((entry) => present.has(entry)));
  },

  device() {
    const colourOf = (i) => DEVICE_COLOURS[i] ?? `hsl(${(i * 137.5) % 360} 60% 50%)`;
    const entries = new Map(devices.map((device, i) => [device, [device, colourOf(i)]]));
    const none = [totalSeconds > 0 ? "in no step" : "no device named", NEUTRAL];
    return byCategory((node) => entries.get(node.device) ?? none, [...entries.values(), none]);
  },

  // The costliest box that can be seen is the hottest.
  time(visible) {
    const most = visible.reduce((seconds, item) => Math.max(seconds, secondsIn(item.members)), 0);
    const strengthOf = (seconds) => 6 + 64 * Math.sqrt(seconds / most);
    const paint = (item) => {
      const seconds = secondsIn(item.members);
      if (seconds === 0) return { colour: NEUTRAL };
      return { colour: HOT, strength: strengthOf(seconds), note: duration(seconds) };
    };
    const steps = most > 0 ? [most / 100, most / 10, most / 2, most] : [];
    const legend = steps.map((seconds) => [duration(seconds), HOT, strengthOf(seconds)]);
    return { paint, shares: () => [], legend: [["no time of its own", NEUTRAL], ...legend] };
  },
};
