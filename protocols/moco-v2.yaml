version: 1
name: moco-v2
source: Chen, Fan, Girshick and He 2020, Improved Baselines with Momentum Contrastive Learning
transforms:
  - crop: {scale: [0.2, 1]}
  - jitter: {strength: 0.5, p: 0.8}
  - grayscale: {strength: 0.2}
  - blur: {sigma: [0.1, 2], p: 0.5}
  - flip: {p: 0.5}
