// Which part of the picture is seen. Dragging and scrolling pan, and a pinch or Ctrl with the wheel zooms.

const SMALLEST_SCALE = 0.005;
const READABLE_SCALE = 0.8;

class Camera {
  x = 0;
  y = 0;
  scale = 1;

  constructor(canvas, scene) {
    Object.assign(this, { canvas, scene });
    let start = null;
    let dragged = false;
    canvas.addEventListener("pointerdown", (event) => {
      [start, dragged] = [{ x: event.clientX, y: event.clientY, left: this.x, top: this.y }, false];
    });
    addEventListener("pointermove", (event) => {
      if (!start || event.buttons === 0) return;
      const [dx, dy] = [event.clientX - start.x, event.clientY - start.y];
      dragged ||= Math.hypot(dx, dy) > 4;
      if (dragged) this.moveTo(start.left + dx, start.top + dy);
    });
    addEventListener("pointerup", () => (start = null));
    canvas.addEventListener("click", (event) => dragged && event.stopPropagation(), { capture: true });
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 20;
      const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
      if (!event.ctrlKey && !event.metaKey) return this.moveTo(this.x - dx, this.y - dy);
      this.zoom(Math.exp(-clamp(dy, -30, 30) / 100), event.clientX - this.size.left, event.clientY - this.size.top);
    }, { passive: false });
  }

  get size() {
    return this.canvas.getBoundingClientRect();
  }

  moveTo(x, y, scale = this.scale) {
    Object.assign(this, { x, y, scale });
    this.scene.setAttribute("transform", `translate(${x},${y}) scale(${scale})`);
  }

  // About a point of the canvas, which is by default its middle.
  zoom(factor, x = this.size.width / 2, y = this.size.height / 2) {
    const scale = clamp(this.scale * factor, SMALLEST_SCALE, 4);
    this.moveTo(x - (x - this.x) * scale / this.scale, y - (y - this.y) * scale / this.scale, scale);
  }

  // If the picture would be smaller than `least`, this shows its top, around `middle`.
  fit(root, least = SMALLEST_SCALE, middle = root.width / 2) {
    const { width, height } = this.size;
    const room = height - 40;  // above the legend
    const scale = clamp(Math.min(width / root.width, room / root.height), least, 1.2);
    const spare = width - scale * root.width;
    const x = spare >= 0 ? spare / 2 : clamp(width / 2 - scale * middle, spare, 0);
    this.moveTo(x, Math.max(0, (room - scale * root.height) / 2) - scale * HEADER_HEIGHT / 2, scale);
  }

  centre(item) {
    const { x, y } = cornerOf(item);
    const scale = Math.max(this.scale, READABLE_SCALE);
    const { width, height } = this.size;
    this.moveTo(width / 2 - scale * (x + item.width / 2), height / 2 - scale * (y + item.height / 2), scale);
  }

  // Makes a change to the layout, and keeps the middle of this item's top edge where it is.
  keepStill(item, change) {
    const anchor = () => ({ x: cornerOf(item).x + item.width / 2, y: cornerOf(item).y });
    const before = anchor();
    change();
    const after = anchor();
    this.moveTo(this.x + this.scale * (before.x - after.x), this.y + this.scale * (before.y - after.y));
  }
}
