version: 1
name: simsiam
source: Chen and He 2021, Exploring Simple Siamese Representation Learning, CIFAR-10 settings
transforms:
  - crop: {scale: [0.2, 1]}
  - flip: {p: 0.5}
  - jitter: {strength: 0.5, p: 0.8}
  - grayscale: {strength: 0.2}
