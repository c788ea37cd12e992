"""The trainable pixel classifiers that a recipe is compared with."""

import numpy as np
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


class Forest:
    """The usual trainable pixel classifier, as in ilastik and QuPath."""

    def __init__(self, image, examples, sigma_max=8):
        self.sigma_max = sigma_max
        self.trees = RandomForestClassifier(50, n_jobs=-1, random_state=0)
        self.trees.fit(self.features(image)[examples > 0], examples[examples > 0])

    def features(self, image):
        return multiscale_basic_features(
            image, sigma_min=1, sigma_max=self.sigma_max, channel_axis=-1
        )

    def predict(self, image):
        features = self.features(image)
        return self.trees.predict(features.reshape(-1, features.shape[2])).reshape(image.shape[:2])


class Peer:
    """A classifier of per-pixel features, taught and asked as ``teaching.Ours`` is."""

    def __init__(self):
        self.rows, self.labels, self.last = [], [], (None, None)

    def keep(self, image, examples):
        self.rows.append(self.features_of(image)[examples > 0])
        self.labels.append(examples[examples > 0])

    def taught(self, image=None, examples=None):
        rows, labels = list(self.rows), list(self.labels)
        if image is not None:
            rows.append(self.features_of(image)[examples > 0])
            labels.append(examples[examples > 0])
        model = self.model().fit(np.vstack(rows), np.concatenate(labels))

        def find(image):
            features = self.features_of(image)
            odds = model.predict_proba(features.reshape(-1, features.shape[2]))[:, 0]
            return ndimage.gaussian_filter(odds.reshape(image.shape[:2]), 1.5) > 0.5, None

        return find

    def features_of(self, image):
        if self.last[0] is not image:
            self.last = image, self.features(image)
        return self.last[1]


class ForestPeer(Peer):
    def features(self, image):
        return multiscale_basic_features(image, sigma_min=1, sigma_max=16, channel_axis=-1)

    def model(self):
        return RandomForestClassifier(50, n_jobs=-1, random_state=0)


class NetworkPeer(Peer):
    """DINOv2's patch features and logistic regression. It needs torch and transformers."""

    network = None

    def __init__(self):
        super().__init__()
        self.axes = None

    def features(self, image):
        import torch
        from transformers import AutoModel

        if NetworkPeer.network is None:
            NetworkPeer.network = AutoModel.from_pretrained("facebook/dinov2-small").eval()
        height, width = image.shape[:2]
        padded = np.pad(image, ((0, -height % 14), (0, -width % 14), (0, 0)), "reflect")
        pixels = (padded / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        with torch.no_grad():
            batch = torch.from_numpy(pixels).float().permute(2, 0, 1)[None]
            patches = NetworkPeer.network(batch).last_hidden_state[0, 1:].numpy()
        self.axes = self.axes or PCA(64, random_state=0).fit(patches)
        grid = self.axes.transform(patches).reshape(len(padded) // 14, -1, 64)
        planes = torch.from_numpy(grid).permute(2, 0, 1)[None]
        dense = torch.nn.functional.interpolate(planes, scale_factor=14, mode="bilinear")
        local = multiscale_basic_features(image, sigma_min=1, sigma_max=4, channel_axis=-1)
        return np.dstack([dense[0].permute(1, 2, 0).numpy()[:height, :width], local])

    def model(self):
        return make_pipeline(StandardScaler(), LogisticRegression(max_iter=300))
