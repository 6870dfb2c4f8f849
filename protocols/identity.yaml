version: 1
name: identity
source: No augmentation, the control of Hu, Bu and Príncipe's Table 2 taken to every transform
transforms: []
