// A photo with a button on each leaf. While `data.isDrawing`, a drag draws a new box.
export default function ({ data, parentElement, setTriggerValue }) {
  const frame = parentElement.querySelector(".frame");
  const place = (element, [x0, y0, x1, y1]) => {
    const inset = [y0, 1 - x1, 1 - y1, x0].map((value) => `${100 * value}%`);
    element.style.inset = inset.join(" ");
    return element;
  };
  const buttons = data.leaves.map((leaf, index) => {
    const button = place(document.createElement("button"), leaf.box);
    const number = Object.assign(document.createElement("b"), { textContent: index + 1 });
    button.append(number);
    button.ariaLabel = leaf.title;
    button.ariaPressed = String(index === data.selected);
    button.style.zIndex = Math.round(100 * (1 - (leaf.box[2] - leaf.box[0]) * (leaf.box[3] - leaf.box[1])));
    button.onclick = () => setTriggerValue("selected", { index });
    return button;
  });
  const image = Object.assign(frame.querySelector("img"), { src: data.source, alt: data.name });
  frame.replaceChildren(image, ...buttons);
  frame.classList.toggle("drawing", data.isDrawing);

  const locate = (event) => {
    const { left, top, width, height } = image.getBoundingClientRect();
    const point = [(event.clientX - left) / width, (event.clientY - top) / height];
    return point.map((value) => Math.min(1, Math.max(0, value)));
  };
  frame.onpointerdown = (down) => {
    if (!data.isDrawing) return;
    const start = locate(down);
    const draft = frame.appendChild(document.createElement("div"));
    const getBox = (event) => {
      const end = locate(event);
      return [Math.min, Math.max].flatMap((pick) => [0, 1].map((i) => pick(start[i], end[i])));
    };
    place(draft, getBox(down));
    frame.setPointerCapture(down.pointerId);
    frame.onpointermove = (move) => place(draft, getBox(move));
    frame.onpointerup = frame.onpointercancel = (up) => {
      frame.onpointermove = frame.onpointerup = frame.onpointercancel = null;
      draft.remove();
      const box = getBox(up);
      const isLarge = box[2] - box[0] > 0.02 && box[3] - box[1] > 0.02;
      if (up.type === "pointerup" && isLarge) setTriggerValue("drawn", box);
    };
  };
}
