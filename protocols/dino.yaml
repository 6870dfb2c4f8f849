version: 1
name: dino
source: Caron et al. 2021, Emerging Properties in Self-Supervised Vision Transformers
views:
  - name: first global
    transforms:
      - crop: {scale: [0.4, 1]}
      - flip: {p: 0.5}
      - jitter: &jitter {brightness: 0.4, contrast: 0.4, saturation: 0.2, hue: 0.1, p: 0.8}
      - grayscale: {strength: 0.2}
      - blur: {sigma: [0.1, 2]}
  - name: second global
    transforms:
      - crop: {scale: [0.4, 1]}
      - flip: {p: 0.5}
      - jitter: *jitter
      - grayscale: {strength: 0.2}
      - blur: {sigma: [0.1, 2], p: 0.1}
      - solarize: {threshold: 0.5, p: 0.2}
  - name: local
    count: 8
    size: 96/224
    transforms:
      - crop: {scale: [0.05, 0.4]}
      - flip: {p: 0.5}
      - jitter: *jitter
      - grayscale: {strength: 0.2}
      # 0.1 to 2 pixels of a 96 px view, in the 224 px units that blur takes
      - blur: {sigma: [0.2333, 4.667], p: 0.5}
