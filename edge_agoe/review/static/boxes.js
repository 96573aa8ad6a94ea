// The boxes over the picture: showing them, dropping one, and drawing one.

import { $ } from "./page.js";

const LEAST_PIXELS = 8; // a shorter drag is a tap
const TAG_PIXELS = 14;

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// The overlay has the frame's own shape, and fits itself to the stage just as the picture does.
// While boxes are being edited, a tap on one calls `drop`, and a tap on its name calls `rename`.
export function drawBoxes({ width, height }, boxes, { drop, rename }) {
  const overlay = $("boxes");
  overlay.setAttribute("viewBox", `0 0 ${width} ${height}`);
  const size = TAG_PIXELS / (overlay.getScreenCTM()?.a || 1);
  const shapes = boxes.flatMap((box) => {
    const [x, y, across, down] = box.edges;
    const outline = shape("rect", { x: x * width, y: y * height, width: across * width, height: down * height });
    const place = { x: x * width, y: Math.max(size, y * height - size / 3), "font-size": size };
    const tag = shape("text", place, box.species ?? "?");
    outline.onclick = () => drop(box);
    tag.onclick = () => rename(box);
    return [outline, tag];
  });
  overlay.replaceChildren(...shapes);
}

// Where a point of the frame is, as shares of the picture's element, which may have black bars.
export function onStage({ width, height }, x, y) {
  const { clientWidth, clientHeight } = $("stage");
  const scale = Math.min(clientWidth / width, clientHeight / height);
  return [0.5 + ((x - 0.5) * width * scale) / clientWidth, 0.5 + ((y - 0.5) * height * scale) / clientHeight];
}

export function onDrawn(add) {
  const overlay = $("boxes");
  let start, outline;

  function edgesTo(pointer) {
    const { width, height } = overlay.viewBox.baseVal;
    const within = (share) => Math.min(1, Math.max(0, share));
    const [a, b] = [start, pointer].map(({ clientX, clientY }) => {
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(overlay.getScreenCTM().inverse());
      return [within(x / width), within(y / height)];
    });
    return [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.abs(a[0] - b[0]), Math.abs(a[1] - b[1])];
  }

  overlay.onpointerdown = (pointer) => (start = pointer);
  overlay.onpointermove = (pointer) => {
    if (!start || !pointer.buttons) return;
    if (Math.hypot(pointer.clientX - start.clientX, pointer.clientY - start.clientY) < LEAST_PIXELS) return;
    const { width, height } = overlay.viewBox.baseVal;
    const [x, y, across, down] = edgesTo(pointer);
    outline?.remove();
    outline = shape("rect", { x: x * width, y: y * height, width: across * width, height: down * height });
    overlay.append(outline);
    overlay.setPointerCapture(pointer.pointerId); // so that the drag does not end as a tap on a box
  };
  overlay.onpointerup = overlay.onpointercancel = (pointer) => {
    const edges = outline && pointer.type === "pointerup" && edgesTo(pointer);
    outline?.remove();
    start = outline = null;
    if (edges && edges[2] > 0 && edges[3] > 0) add(edges);
  };
}
