// A 3-D chart as a flat one, seen from a corner. It prints, and needs no WebGL.
function still({ traces, layout: { scene, ...layout } }, width, height) {
  const axes = ["x", "y", "z"];
  const ends = axes.map((axis) => {
    const values = traces.flatMap((trace) => trace[axis]);
    return [Math.min(...values), Math.max(...values)];
  });
  const [turn, tilt] = [0.5, 0.4];
  const seen = ([x, y, z]) => ({
    x: x * Math.cos(turn) + y * Math.sin(turn),
    y: (y * Math.cos(turn) - x * Math.sin(turn)) * Math.sin(tilt) + z * Math.cos(tilt),
  });
  const path = (points) => ({ x: points.map((p) => seen(p).x), y: points.map((p) => seen(p).y) });
  const corner = (sides) => [...sides].map((side, axis) => ends[axis][side]);

  const walls = ["000 100 110 010", "000 010 011 001", "010 110 111 011"].map((corners) => ({
    ...path(corners.split(" ").map(corner)),
    mode: "lines", fill: "toself", fillcolor: "#f6f7f8", line: { color: "#c4c9cf", width: 1 },
    hoverinfo: "skip", showlegend: false,
  }));
  const marks = traces.map(({ x, y, z, marker, ...trace }) => ({
    ...trace,
    ...path(x.map((_, n) => [x[n], y[n], z[n]])),
    type: "scatter",
    marker: { ...marker, size: 1.8 * marker.size },
  }));
  const titles = [["000", "100", 16], ["100", "110", 16], ["000", "001", -14]].map(([from, to, shift], axis) => {
    const [a, b] = [seen(corner(from)), seen(corner(to))];
    const slope = Math.atan2(b.y - a.y, b.x - a.x);
    return {
      x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, xshift: shift * Math.sin(slope), yshift: -shift * Math.cos(slope),
      text: scene[`${axes[axis]}axis`].title.text, textangle: (-slope * 180) / Math.PI,
      showarrow: false, font: { size: 12, color: "#57606a" },
    };
  });
  const extent = (axis) => Math.max(...walls.flatMap((w) => w[axis])) - Math.min(...walls.flatMap((w) => w[axis]));
  const scale = 0.9 * Math.min(width / extent("x"), (height - layout.margin.t) / extent("y"));
  const names = spreadOut((scene.annotations ?? []).map(({ x, y, z, ...name }) => ({ ...name, ...seen([x, y, z]) })), scale);
  return {
    traces: [...walls, ...marks],
    layout: {
      ...layout, annotations: [...titles, ...names],
      xaxis: { visible: false }, yaxis: { visible: false, scaleanchor: "x" },
    },
  };
}

// Each name takes the nearest spot that hides no mark and no earlier name. With none, it is left to the pointer.
function spreadOut(names, scale) {
  const taken = names.map(({ x, y }) => ({ x: x * scale, y: y * scale, wide: 4, high: 4 }));
  return names.flatMap((name) => {
    const [wide, high] = [3.4 * name.text.length + 1, 7];
    const ways = [[0, 1], [0, -1], [1, 0], [-1, 0], [1, 1], [-1, 1], [1, -1], [-1, -1]];
    const spots = [5, 18, 32, 46].flatMap((reach) => ways.map(([x, y]) => [x * (wide + reach), y * (high + reach)]));
    const at = ([right, up]) => ({ x: name.x * scale + right, y: name.y * scale + up, wide, high });
    const isFree = (a) => taken.every((b) => Math.abs(a.x - b.x) >= wide + b.wide || Math.abs(a.y - b.y) >= high + b.high);
    const free = spots.findIndex((spot) => isFree(at(spot)));
    if (free < 0) return [];
    const [right, up] = spots[free];
    taken.push(at(spots[free]));
    const line = { showarrow: true, yshift: 0, ax: right, ay: -up, arrowhead: 0, arrowwidth: 0.7, arrowcolor: "#8c959f" };
    return { ...name, borderpad: 0, ...(free < ways.length ? { xshift: right, yshift: up } : line) };
  });
}
