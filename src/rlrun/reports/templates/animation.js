// Draws what animation.py wrote: capsules, far ones first, over a half-metre grid.
function animate(box, { dt, start, centre, radii, left, bodies, captions }) {
  const [canvas, button, slider] = ["canvas", "button", "input"].map((s) => box.querySelector(s));
  const pen = canvas.getContext("2d");
  const [robot, ghost] = bodies.map(
    (text) => new Int16Array(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer),
  );
  const SCALE = 310, PITCH = 0.25; // pixels a metre; rad
  let yaw = 0.6, frame = 0, playing = true, before = 0;
  slider.max = centre.length - 1;

  function project(x, y, z) {
    const near = x * Math.cos(yaw) + y * Math.sin(yaw);
    const across = y * Math.cos(yaw) - x * Math.sin(yaw);
    const up = z * Math.cos(PITCH) - near * Math.sin(PITCH);
    return [canvas.width / 2 + across * SCALE, canvas.height * 0.84 - up * SCALE, near];
  }

  function stroke(a, b, width, colour) {
    Object.assign(pen, { lineWidth: width, strokeStyle: colour, lineCap: "round" });
    pen.beginPath();
    pen.moveTo(a[0], a[1]);
    pen.lineTo(b[0] + 0.01, b[1]);
    pen.stroke();
  }

  function drawBody(ends, row, colour, outline) {
    const point = (at) => project(ends[at] / 1000, ends[at + 1] / 1000, ends[at + 2] / 1000);
    const first = row * radii.length * 6;
    if (!ends.subarray(first, first + 6).some(Boolean)) return;
    const parts = radii.map((r, i) => [point(first + 6 * i), point(first + 6 * i + 3), r, i]);
    parts.sort((p, q) => p[0][2] + p[1][2] - q[0][2] - q[1][2]);
    for (const [a, b, radius, i] of parts) {
      if (outline) stroke(a, b, 2 * radius * SCALE + 3, outline);
      stroke(a, b, 2 * radius * SCALE, colour(i));
    }
  }

  function draw(now) {
    if (playing) frame = (frame + Math.min(now - before, 100) / 1000 / dt) % centre.length;
    before = now;
    const row = (slider.value = Math.floor(frame));
    const [x, y] = centre[row].map((c) => c % 0.5);
    pen.clearRect(0, 0, canvas.width, canvas.height);
    for (let line = -2; line <= 2; line += 0.5) {
      stroke(project(line - x, -2 - y, 0), project(line - x, 2 - y, 0), 1.5, "#d3d9e0");
      stroke(project(-2 - x, line - y, 0), project(2 - x, line - y, 0), 1.5, "#d3d9e0");
    }
    if (ghost) drawBody(ghost, row, () => "#b5e2c0");
    drawBody(robot, row, (i) => (left[i] ? "#7fa8d9" : "#b9c0ca"), "#2a3340");
    Object.assign(pen, { font: "24px system-ui, sans-serif", fillStyle: "#1c2430" });
    pen.fillText(`${(start + row * dt).toFixed(2)} s   ${captions[row] ?? ""}`, 20, 38);
    requestAnimationFrame(draw);
  }

  function setPlaying(on) {
    playing = on;
    button.textContent = on ? "Pause" : "Play";
  }
  button.onclick = () => setPlaying(!playing);
  slider.oninput = () => {
    setPlaying(false);
    frame = Number(slider.value);
  };
  canvas.onpointermove = (event) => {
    if (event.buttons) yaw -= event.movementX / 150;
  };
  requestAnimationFrame(draw);
}
