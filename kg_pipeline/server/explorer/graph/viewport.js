// Panning and zooming a drawing, by mouse, by touch and by keyboard.

const [SMALLEST, LARGEST] = [0.15, 4];
const ARROWS = { ArrowLeft: [40, 0], ArrowRight: [-40, 0], ArrowUp: [0, 40], ArrowDown: [0, -40] };
const ZOOMS = { "+": 1.25, "=": 1.25, "-": 0.8 };
const SLACK = 4;
/** Below this scale the labels keep their size. */
const LEGIBLE = 0.96;

/**
 * Moves `scene` within `frame`. `grab(target)` may give a function, which then takes the drag in place of the scene.
 * `onScale` follows each change of scale.
 */
export function viewport(frame, scene, grab, onScale) {
  const pointers = new Map();
  /** Of the scene's origin from the frame's middle, so that a resize keeps the middle in view. */
  let [x, y, scale] = [0, 0, 1];
  let [drag, travelled] = [null, 0];
  let isFitOwed = false;

  function pan(dx, dy) {
    [x, y] = [x + dx, y + dy];
    const { width, height } = frame.getBoundingClientRect();
    scene.setAttribute("transform", `translate(${x + width / 2} ${y + height / 2}) scale(${scale})`);
  }

  /** What is under the point stays under it. */
  function zoom(factor, point = null) {
    const box = frame.getBoundingClientRect();
    const [px, py] = point ? [point.x - box.x - box.width / 2, point.y - box.y - box.height / 2] : [0, 0];
    const change = Math.min(Math.max(scale * factor, SMALLEST), LARGEST) / scale;
    rescale(scale * change);
    pan((x - px) * (change - 1), (y - py) * (change - 1));
    onScale();
  }

  function rescale(to) {
    scale = to;
    scene.style.setProperty("--enlarged", Math.max(LEGIBLE / scale, 1));
  }

  function fit() {
    rescale(1);
    let box = scene.getBBox();
    // It cannot be measured until it is on the page.
    isFitOwed = !box.width;
    if (isFitOwed) return;
    frame.style.setProperty("--needed", `${box.height * Math.min(frame.clientWidth / box.width, 1) + 32}px`);
    const { width, height } = frame.getBoundingClientRect();
    // The labels are part of the box, and grow in it as it shrinks.
    for (let round = 0; round < 3; round++) {
      rescale(Math.max(Math.min((width - 32) / box.width, (height - 32) / box.height, 1.1), SMALLEST));
      box = scene.getBBox();
    }
    [x, y] = [-(box.x + box.width / 2) * scale, -(box.y + box.height / 2) * scale];
    pan(0, 0);
    onScale();
  }

  frame.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
    [drag, travelled] = [grab(event.target), 0];
  });
  frame.addEventListener("pointermove", (event) => {
    const [last, now] = [pointers.get(event.pointerId), { x: event.clientX, y: event.clientY }];
    if (!last) return;
    if (!event.buttons) return void pointers.delete(event.pointerId);
    pointers.set(event.pointerId, now);
    const [dx, dy] = [now.x - last.x, now.y - last.y];
    travelled += Math.hypot(dx, dy);
    // Capturing at once would take the click away from the node.
    if (travelled <= SLACK) return;
    frame.setPointerCapture(event.pointerId);
    const other = [...pointers.values()].find((point) => point !== now);
    const apart = (point) => Math.hypot(point.x - other.x, point.y - other.y) || 1;
    if (other) zoom(apart(now) / apart(last), other);
    else if (drag) drag(dx / scale, dy / scale);
    else pan(dx, dy);
  });
  for (const type of ["pointerup", "pointercancel"])
    frame.addEventListener(type, (event) => pointers.delete(event.pointerId));
  frame.addEventListener("click", (event) => travelled > SLACK && event.stopImmediatePropagation(), { capture: true });
  frame.addEventListener(
    "wheel",
    (event) => {
      // Until the drawing has been clicked, the wheel scrolls the page past it.
      if (!event.ctrlKey && !frame.contains(document.activeElement)) return;
      event.preventDefault();
      zoom(Math.exp(-Math.max(-50, Math.min(event.deltaY, 50)) / 250), { x: event.clientX, y: event.clientY });
    },
    { passive: false },
  );
  frame.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) pan(...ARROWS[event.key]);
    else if (event.key in ZOOMS) zoom(ZOOMS[event.key]);
    else if (event.key === "0") fit();
    else return;
    event.preventDefault();
  });
  new ResizeObserver(() => (isFitOwed ? fit() : pan(0, 0))).observe(frame);
  return { zoom, fit };
}
