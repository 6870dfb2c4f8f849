version: 1
name: simclr-imagenet
source: Chen et al. 2020, A Simple Framework for Contrastive Learning of Visual Representations, ImageNet settings
transforms:
  - crop: {strength: 0.92}
  - flip: {p: 0.5}
  - jitter: {strength: 1, p: 0.8}
  - grayscale: {strength: 0.2}
  - blur: {sigma: [0.1, 2], p: 0.5}
