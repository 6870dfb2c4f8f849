version: 1
name: byol
source: Grill et al. 2020, Bootstrap Your Own Latent; also the recipe of Barlow Twins and VICReg
views:
  - name: first
    transforms:
      - crop: &crop {scale: [0.08, 1]}
      - flip: {p: 0.5}
      - jitter: &jitter {brightness: 0.4, contrast: 0.4, saturation: 0.2, hue: 0.1, p: 0.8}
      - grayscale: {strength: 0.2}
      - blur: {sigma: [0.1, 2]}
  - name: second
    transforms:
      - crop: *crop
      - flip: {p: 0.5}
      - jitter: *jitter
      - grayscale: {strength: 0.2}
      - blur: {sigma: [0.1, 2], p: 0.1}
      - solarize: {threshold: 0.5, p: 0.2}
