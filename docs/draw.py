"""Draw the pictures in this folder: python docs/draw.py"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageOps

import tonti
from tonti.view.figures import draw, mark
from tonti.view.scenes import Scene
from tonti.view.typeset import as_mathtext
from tonti.workflows.subjects import of_result

HERE = Path(__file__).parent

result = tonti.demo()
history = of_result(result, "residual", in_time=True)
volume = Scene(replace(history, title=()), "volume").picture()
volume.paste("white", (0, volume.height - 70, 250, volume.height))  # the instant's caption
volume = volume.crop(ImageOps.invert(volume).getbbox())

page = Figure((12.4, 6.6))
field = of_result(result, "u")
panels = {
    "A noisy ultrasound scan": field.frame(field.liveliest),
    "The material, and its flaw": of_result(result, "speed"),
}
for (heading, subject), bottom in zip(panels.items(), (0.585, 0.085), strict=True):
    axes = page.add_axes((0.05, bottom, 0.19, 0.357))
    bar = page.colorbar(draw(axes, subject), page.add_axes((0.248, bottom, 0.01, 0.357)))
    mark(bar.ax.yaxis, subject.bar)
    axes.set_title(heading, fontsize=12)
axes = page.add_axes((0.35, 0.015, 0.64, 0.905))
axes.imshow(np.asarray(volume))
axes.set_axis_off()
axes.set_title(
    f"The law found, {as_mathtext(history.title[0])}, and where it fails", fontsize=13, pad=12
)
page.savefig(HERE / "demo.png", dpi=140)
Image.open(HERE / "demo.png").convert("RGB").save(HERE / "demo.png", optimize=True)

(HERE / "maxwell.svg").write_text(tonti.diagram("maxwell"), "utf-8")
