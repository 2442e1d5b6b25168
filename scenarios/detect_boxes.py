"""Turn an image into a tensor with torchvision, and drop overlapping boxes with its compiled extension."""

import torch
import torchvision
from PIL import Image

tensor = torchvision.transforms.ToTensor()(Image.new("RGB", (8, 6), "red"))
assert tensor.mean(dim=(1, 2)).tolist() == [1, 0, 0], tensor

boxes = torch.tensor([[0.0, 0, 10, 10], [1, 1, 10, 10], [20, 20, 30, 30]])
scores = torch.tensor([0.9, 0.8, 0.7])
kept = torchvision.ops.nms(boxes, scores, iou_threshold=0.5)
assert kept.tolist() == [0, 2], kept
