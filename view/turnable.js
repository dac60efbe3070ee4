// Draws the views that turnable.py packs. It paints pixels itself, so it needs no WebGL.
"use strict";
(() => {
  const byId = (id) => document.getElementById(id);
  const views = JSON.parse(byId("views").textContent);
  const [canvas, menu, slider, caption] = ["scene", "menu", "layer", "caption"].map(byId);
  const pen = canvas.getContext("2d");
  const [WIDTH, HEIGHT, ROOM, INK] = [920, 640, 790, "#222"];
  const START = { azimuth: -1.02, elevation: 0.46, zoom: 1 };
  let camera = { ...START };
  let view, right, up, towards, scale, middle;

  const unpack = (text, Type = Uint8Array) =>
    text === undefined ? [] : new Type(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
  const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  const moved = (point, axis, value) => point.map((x, i) => (i === axis ? value : x));

  function load(index) {
    const packed = views[index];
    view = {
      ...packed,
      points: unpack(packed.points, Float32Array),
      corners: unpack(packed.corners, Uint32Array),
      lines: unpack(packed.lines, Float32Array),
      shades: unpack(packed.shades),
      tints: unpack(packed.tints),
      tables: packed.bars.map((bar) => unpack(bar.colours)),
      voxels: unpack(packed.volume?.shades),
      pixels: unpack(packed.layers?.shades),
    };
    slider.parentElement.hidden = !view.layers;
    if (view.layers) [slider.max, slider.value] = [view.layers.heights.length - 1, view.layers.first];
    request();
  }

  function aim() {
    const [c, s] = [Math.cos(camera.azimuth), Math.sin(camera.azimuth)];
    const [level, rise] = [Math.cos(camera.elevation), Math.sin(camera.elevation)];
    [right, up, towards] = [[-s, c, 0], [-c * rise, -s * rise, level], [c * level, s * level, rise]];
    middle = view.box.map((side) => side / 2);
    const across = Math.hypot(view.box[0], view.box[1]);
    scale = camera.zoom * Math.min((ROOM - 150) / across, (HEIGHT - 100) / (0.9 * view.box[2] + 0.5 * across));
  }

  // Pixels to the right and down, then nearness.
  function project(point) {
    const p = [point[0] - middle[0], point[1] - middle[1], point[2] - middle[2]];
    return [ROOM / 2 + 20 + scale * dot(p, right), HEIGHT / 2 - 20 - scale * dot(p, up), dot(p, towards)];
  }

  function stroke(from, to, colour, thickness = 1) {
    pen.beginPath();
    pen.moveTo(from[0], from[1]);
    pen.lineTo(to[0], to[1]);
    [pen.strokeStyle, pen.lineWidth] = [colour, thickness];
    pen.stroke();
  }

  function write(text, x, y, angle = 0, align = "center") {
    pen.save();
    pen.translate(x, y);
    pen.rotate(angle);
    [pen.fillStyle, pen.textAlign, pen.textBaseline] = [INK, align, "middle"];
    pen.fillText(text, 0, 0);
    pen.restore();
  }

  function drawWalls() {
    if (view.rulers.length < 3) return;
    for (const wall of [0, 1, 2]) {
      const corner = moved([0, 0, 0], wall, towards[wall] > 0 ? 0 : view.box[wall]);
      for (const axis of [0, 1, 2].filter((each) => each !== wall)) {
        for (const share of [0, 1, ...view.rulers[axis].ticks[0].map((tick) => tick[0])]) {
          const [start, along] = [moved(corner, axis, share * view.box[axis]), 3 - wall - axis];
          stroke(project(start), project(moved(start, along, view.box[along])), "#e0e0e0");
        }
      }
    }
  }

  // Each axis goes on the edge of the silhouette that is lowest or leftmost.
  function drawAxes() {
    const taken = [];
    view.rulers.forEach((ruler, axis) => {
      const norm = Math.hypot(right[axis], up[axis]);
      const length = norm * scale * view.box[axis];
      if (length < 20) return;
      const along = [right[axis] / norm, -up[axis] / norm];
      const sign = Math.sign(along[0] + 0.2 * along[1]);
      const out = [-along[1] * sign, along[0] * sign, 0];
      const feet = [0, 1, 2, 3, 4, 5, 6, 7].map((n) => view.box.map((side, i) => (i === axis ? 0 : side * ((n >> i) & 1))));
      const foot = feet.reduce((a, b) => (dot(project(b), out) > dot(project(a), out) ? b : a));
      const at = (share, away = 0) => project(moved(foot, axis, share * view.box[axis])).map((x, i) => x + away * out[i]);
      stroke(at(0), at(1), INK);
      let reach = 0;
      for (const [share, text] of ruler.ticks.find((ticks) => ticks.length * 40 < length) ?? ruler.ticks.at(-1)) {
        const half = pen.measureText(text).width / 2;
        const depth = half * Math.abs(out[0]) + 7 * Math.abs(out[1]);
        const [x, y] = at(share, 9 + depth);
        reach = Math.max(reach, 9 + 2 * depth);
        stroke(at(share), at(share, 5), INK);
        if (taken.some((other) => Math.abs(other.x - x) < other.half + half + 3 && Math.abs(other.y - y) < 14)) continue;
        taken.push({ x, y, half });
        write(text, x, y);
      }
      const angle = Math.atan2(along[1], along[0]);
      write(ruler.label, ...at(0.5, reach + 14).slice(0, 2), Math.abs(angle) > 1.58 ? angle + Math.PI : angle);
    });
  }

  const colour = (table, shade) => `rgb(${table.slice(3 * shade, 3 * shade + 3).join()})`;

  function drawBars() {
    pen.fillStyle = "white";
    pen.fillRect(ROOM + 15, 0, WIDTH, HEIGHT);
    const height = view.bars.length > 1 ? 230 : 380;
    view.bars.forEach((bar, index) => {
      const [x, bottom] = [ROOM + 25, ((index + 1) * (HEIGHT + height)) / (view.bars.length + 1)];
      for (let shade = 0; shade < 255; shade++) {
        pen.fillStyle = colour(view.tables[index], shade);
        pen.fillRect(x, bottom - ((shade + 1) * height) / 255, 16, height / 255 + 1);
      }
      for (const [share, text] of bar.ticks[0]) write(`- ${text}`, x + 16, bottom - share * height, 0, "left");
      write(bar.label, WIDTH - 14, bottom - height / 2, -Math.PI / 2);
    });
  }

  function paintTriangles({ data, width, height }, fineness) {
    const { points, corners, shades } = view;
    const [nearest, table] = [new Float32Array(width * height).fill(-Infinity), view.tables[0]];
    const screen = new Float32Array(points.length);
    for (let i = 0; i < points.length; i += 3) {
      screen.set(project(points.subarray(i, i + 3)).map((x, k) => x * fineness * (k < 2 ? 1 : scale)), i);
    }
    for (let i = 0; i < corners.length; i += 3) {
      const [a, b, c] = [3 * corners[i], 3 * corners[i + 1], 3 * corners[i + 2]];
      const [x0, y0, z0] = [screen[a], screen[a + 1], screen[a + 2]];
      const [x1, y1, z1] = [screen[b] - x0, screen[b + 1] - y0, screen[b + 2] - z0];
      const [x2, y2, z2] = [screen[c] - x0, screen[c + 1] - y0, screen[c + 2] - z0];
      const normal = [y1 * z2 - z1 * y2, z1 * x2 - x1 * z2, x1 * y2 - x2 * y1];
      const light = 0.7 + (0.3 * Math.abs(dot(normal, [-0.3, -0.6, 0.74]))) / Math.hypot(...normal);
      const [s0, s1, s2] = [shades[a / 3], shades[b / 3], shades[c / 3]];
      const unknown = Math.max(s0, s1, s2) === 255;
      const [lastX, lastY] = [Math.min(x0 + Math.max(0, x1, x2), width - 1), Math.min(y0 + Math.max(0, y1, y2), height - 1)];
      for (let y = Math.max(Math.ceil(y0 + Math.min(0, y1, y2)), 0); y <= lastY; y++) {
        for (let x = Math.max(Math.ceil(x0 + Math.min(0, x1, x2)), 0); x <= lastX; x++) {
          const u = ((x - x0) * y2 - (y - y0) * x2) / normal[2];
          const v = ((y - y0) * x1 - (x - x0) * y1) / normal[2];
          const z = z0 + u * z1 + v * z2;
          const pixel = y * width + x;
          if (!(u >= -1e-4 && v >= -1e-4 && u + v <= 1.0001 && z > nearest[pixel])) continue;
          nearest[pixel] = z;
          const shade = 3 * (unknown ? 255 : Math.round(s0 + u * (s1 - s0) + v * (s2 - s0)));
          for (let k = 0; k < 3; k++) data[4 * pixel + k] = light * table[shade + k];
          data[4 * pixel + 3] = 255;
        }
      }
    }
  }

  // Trilinear, at shares of the way along each axis. Next to an unknown value, 255.
  function sample(values, nx, ny, nz, x, y, z, start = 0) {
    x *= nx - 1.001;
    y *= ny - 1.001;
    z *= Math.max(nz - 1.001, 0);
    const first = start + ((x | 0) * ny + (y | 0)) * nz + (z | 0);
    let total = 0;
    for (let n = 0; n < (nz > 1 ? 8 : 4); n++) {
      const value = values[first + (n & 1) * ny * nz + ((n >> 1) & 1) * nz + (n >> 2)];
      if (value === 255) return 255;
      total += value * (n & 1 ? x % 1 : 1 - (x % 1)) * (n & 2 ? y % 1 : 1 - (y % 1)) * (n & 4 ? z % 1 : 1 - (z % 1));
    }
    return Math.round(total);
  }

  // One ray a pixel, from the front of the box to the layer or to the back.
  function paintVolume({ data, width, height }, fineness) {
    const { box, volume, layers, voxels, pixels } = view;
    const [[nx, ny, nz], [mx, my], step] = [volume.shape, layers.shape, 0.012];
    const opacities = volume.opacities.map((each) => 1 - (1 - each) ** (step / volume.depth));
    const [level, start] = [layers.heights[slider.value], slider.value * mx * my];
    const [cloud, floor] = [view.tables[0], view.tables.at(-1)];
    const [dx, dy, dz] = towards.map((x, i) => -(x || 1e-9) / box[i]);
    const [ox, oy] = project(middle);
    for (let pixel = 0; pixel < width * height; pixel++) {
      const u = ((pixel % width) / fineness - ox) / scale;
      const v = (oy - Math.floor(pixel / width) / fineness) / scale;
      const x = 0.5 + (u * right[0] + v * up[0]) / box[0];
      const y = 0.5 + (u * right[1] + v * up[1]) / box[1];
      const z = 0.5 + (u * right[2] + v * up[2]) / box[2];
      const enter = Math.max(((dx < 0) - x) / dx, ((dy < 0) - y) / dy, ((dz < 0) - z) / dz);
      const leave = Math.min(((dx > 0) - x) / dx, ((dy > 0) - y) / dy, ((dz > 0) - z) / dz);
      if (enter >= leave) continue;
      const hit = (level - z) / dz;
      const blocked = hit >= enter - 1e-9 && hit <= leave + 1e-9;
      let r = 0, g = 0, b = 0, clear = 1;
      const add = (table, shade, opacity) => {
        r += clear * opacity * table[3 * shade];
        g += clear * opacity * table[3 * shade + 1];
        b += clear * opacity * table[3 * shade + 2];
        clear *= 1 - opacity;
      };
      for (let t = enter + step / 2; t < (blocked ? hit : leave) && clear > 0.02; t += step) {
        const px = x + t * dx, py = y + t * dy, pz = z + t * dz;
        // Most of a volume is clear, which the nearest voxel is enough to tell.
        if (!opacities[voxels[(((px * nx) | 0) * ny + ((py * ny) | 0)) * nz + ((pz * nz) | 0)]]) continue;
        const shade = sample(voxels, nx, ny, nz, px, py, pz);
        add(cloud, shade, opacities[shade]);
      }
      if (blocked) add(floor, sample(pixels, mx, my, 1, Math.abs(x + hit * dx), Math.abs(y + hit * dy), 0, start), 1);
      if (clear < 1) data.set([r / (1 - clear), g / (1 - clear), b / (1 - clear), 255 * (1 - clear)], 4 * pixel);
    }
  }

  function draw(fineness) {
    const density = Math.max(window.devicePixelRatio, 1);
    [canvas.width, canvas.height] = [WIDTH * density, HEIGHT * density];
    pen.scale(density, density);
    [pen.font, pen.lineCap] = ["14px system-ui, sans-serif", "round"];
    aim();
    drawWalls();
    const image = new ImageData(WIDTH * fineness, HEIGHT * fineness);
    (view.volume ? paintVolume : paintTriangles)(image, fineness);
    const sheet = Object.assign(document.createElement("canvas"), { width: image.width, height: image.height });
    sheet.getContext("2d").putImageData(image, 0, 0);
    pen.drawImage(sheet, 0, 0, WIDTH, HEIGHT);
    for (let i = 0; i < view.lines.length / 6; i++) {
      const ends = [0, 3].map((k) => project(view.lines.subarray(6 * i + k, 6 * i + k + 3)));
      if (view.tints.length) stroke(...ends, colour(view.tables[0], view.tints[i]), 2);
      else stroke(...ends, "#777");
    }
    drawAxes();
    drawBars();
    caption.textContent = view.layers?.captions[slider.value] ?? "";
  }

  // A coarse picture at once, and a fine one when the hand rests.
  let frame, rest;
  function request() {
    cancelAnimationFrame(frame);
    clearTimeout(rest);
    frame = requestAnimationFrame(() => {
      draw(0.5);
      rest = setTimeout(() => draw(view.volume ? 1 : 2), 150);
    });
  }

  function turn(across, down) {
    camera.azimuth -= across;
    camera.elevation = Math.min(Math.max(camera.elevation + down, -1.56), 1.56);
    request();
  }

  function zoom(factor) {
    camera.zoom = Math.min(Math.max(camera.zoom * factor, 0.5), 8);
    request();
  }

  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) => event.buttons && turn(event.movementX / 150, event.movementY / 150);
  canvas.onwheel = (event) => {
    if (document.activeElement !== canvas) return; // the page scrolls until the view is clicked
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 600));
  };
  canvas.onkeydown = (event) => {
    const step = { ArrowLeft: [-0.1, 0], ArrowRight: [0.1, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1] }[event.key];
    if (!step) return;
    event.preventDefault();
    turn(...step);
  };
  canvas.ondblclick = () => {
    camera = { ...START };
    request();
  };
  slider.oninput = request;
  menu.onchange = () => load(menu.selectedIndex);
  views.forEach((each) => menu.add(new Option(each.name)));
  load(0);
  draw(1);
})();
