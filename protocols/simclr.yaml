version: 1
name: simclr
source: Chen et al. 2020, A Simple Framework for Contrastive Learning of Visual Representations, CIFAR-10 settings
transforms:
  - crop: {strength: 0.92}
  - flip: {p: 0.5}
  - jitter: {strength: 0.5, p: 0.8}
  - grayscale: {strength: 0.2}
