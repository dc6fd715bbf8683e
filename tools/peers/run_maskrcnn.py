"""Train Mask R-CNN from an ImageNet backbone for a fixed time, and detect the held-out cells.

Its defaults suit a few large objects and a GPU. These sizes suit many small cells and a CPU.
"""

import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import timm
import torch
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign, masks_to_boxes

from tools.peers.detections import Detections
from tools.peers.job import Budget, Job, write_answer

BACKBONE = "resnet18.a1_in1k"
CROP, BATCH, LEARNING_RATE, WEIGHT_DECAY = 96, 3, 1e-3, 0.05
CHANNELS, BOX_FEATURES, MASK_CHANNELS = 64, 256, 32
# Images arrive resized so that the median cell is 14 to 26 pixels wide.
ANCHOR_SIZES = (12, 18, 28)
# A megapixel of crowded cells holds about 2,000.
MAX_DETECTIONS = 3000
REPORT_EVERY = 200


class Backbone(torch.nn.Module):
    """A ResNet without its last stage, and the two finest levels of a feature pyramid on it.

    Boxes are found at a stride of 4, and masks at a stride of 2. No cell needs a coarser level.
    """

    out_channels = CHANNELS

    def __init__(self) -> None:
        super().__init__()
        self.body = timm.create_model(
            BACKBONE, pretrained=True, in_chans=1, features_only=True, out_indices=(0, 1, 2, 3)
        )
        self.pyramid = FeaturePyramidNetwork(self.body.feature_info.channels(), CHANNELS)
        # Only the boxes' level is smoothed, as the mask head has convolutions of its own.
        for level in (0, 2, 3):
            self.pyramid.layer_blocks[level] = torch.nn.Identity()

    def forward(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        levels = self.pyramid(dict(enumerate(self.body(images))))
        return {"masks": levels[0], "boxes": levels[1]}


def build() -> MaskRCNN:
    return MaskRCNN(
        Backbone(),
        rpn_anchor_generator=AnchorGenerator((ANCHOR_SIZES,), ((1.0,),)),
        rpn_fg_iou_thresh=0.6,
        rpn_pre_nms_top_n_train=400,
        rpn_post_nms_top_n_train=100,
        rpn_pre_nms_top_n_test=8 * MAX_DETECTIONS,
        rpn_post_nms_top_n_test=3 * MAX_DETECTIONS,
        box_roi_pool=MultiScaleRoIAlign(["boxes"], output_size=5, sampling_ratio=1),
        box_head=TwoMLPHead(CHANNELS * 5**2, BOX_FEATURES),
        box_predictor=FastRCNNPredictor(BOX_FEATURES, num_classes=2),
        box_batch_size_per_image=64,
        box_positive_fraction=0.375,
        box_detections_per_img=MAX_DETECTIONS,
        mask_roi_pool=MultiScaleRoIAlign(["masks"], output_size=10, sampling_ratio=1),
        mask_head=MaskRCNNHeads(CHANNELS, [MASK_CHANNELS] * 4, dilation=1),
        mask_predictor=MaskRCNNPredictor(MASK_CHANNELS, MASK_CHANNELS, num_classes=2),
    )


def forward(
    model: MaskRCNN, images: np.ndarray, targets: list[dict[str, torch.Tensor]] | None = None
) -> tuple[list[dict[str, torch.Tensor]], dict[str, torch.Tensor]]:
    """Return the detections and the losses for images [N, H, W].

    The model's own call would resize the images, and round each box before it pastes the mask.
    """
    height, width = images.shape[1:]
    # The pyramid's levels line up only if every stride divides the size.
    padded = np.pad(images, [(0, 0), (0, -height % 16), (0, -width % 16)], "reflect")
    batch = ImageList(torch.from_numpy(padded[:, None]), [(height, width)] * len(images))
    features = model.backbone(batch.tensors)
    proposals, proposal_losses = model.rpn(batch, {"boxes": features["boxes"]}, targets)
    found, losses = model.roi_heads(features, proposals, batch.image_sizes, targets)
    return found, proposal_losses | losses


def draw_crop(rng: np.random.Generator, job: Job) -> tuple[np.ndarray, dict[str, torch.Tensor]]:
    """Return a random crop, turned, mirrored and changed in brightness, and its target."""
    index = rng.integers(len(job.training_images))
    image, labels = job.training_images[index], job.training_labels[index]
    top, left = (rng.integers(max(size - CROP, 0) + 1) for size in image.shape)
    turns, step = int(rng.integers(4)), int(rng.choice([1, -1]))

    def cut(array: np.ndarray) -> np.ndarray:
        crop = array[top : top + CROP, left : left + CROP]
        return np.rot90(np.pad(crop, [(0, CROP - size) for size in crop.shape])[::step], turns)

    image, labels = cut(image) * rng.uniform(0.7, 1.4) + rng.uniform(-0.05, 0.05), cut(labels)
    masks = torch.from_numpy(labels == np.unique(labels[labels > 0])[:, None, None])
    # A box reaches the centres of the pixels around the cell, so a slight error cuts nothing off.
    boxes = masks_to_boxes(masks) + torch.tensor([-1, -1, 1, 1])
    classes = torch.ones(len(masks), dtype=torch.int64)
    return image, {"boxes": boxes, "labels": classes, "masks": masks}


def fit(model: MaskRCNN, job: Job) -> int:
    rng, budget, recent = np.random.default_rng(job.seed), Budget(job.minutes), []
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    model.train()
    while budget.progress < 1:
        optimiser.param_groups[0]["lr"] = budget.next_rate(LEARNING_RATE)
        crops, targets = zip(*(draw_crop(rng, job) for _ in range(BATCH)), strict=True)
        losses = forward(model, np.stack(crops), list(targets))[1]
        loss = torch.stack(list(losses.values())).sum()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
        optimiser.step()
        recent.append(loss.item())
        if budget.steps % REPORT_EVERY == 0:
            print(f"Step {budget.steps}: loss {np.mean(recent):.3f}", flush=True)
            recent.clear()
    return budget.steps


def detect(model: MaskRCNN, image: np.ndarray) -> Detections:
    model.eval()
    # Proposals on plain background would only cost time.
    model.rpn.score_thresh = 0.05
    with torch.inference_mode():
        (found,), _ = forward(model, image[None])
    return Detections(found["boxes"].numpy(), found["scores"].numpy(), found["masks"][:, 0].numpy())


def main(folder: Path) -> None:
    job = Job.read(folder)
    torch.manual_seed(job.seed)
    model = build()
    steps = fit(model, job)
    found = [detect(model, image) for image in [*job.validation_images, *job.test_images]]
    details = {"version": version("torchvision"), "backbone": BACKBONE, "steps": steps}
    write_answer(folder, [array for each in found for array in each], details)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
