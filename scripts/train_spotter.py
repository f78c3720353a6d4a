"""Trains the spotter on the hands of WLASL's isolated signs (Li et al., WACV 2020), in about 55 CPU minutes.

    python scripts/train_spotter.py DATA sslsdata/features/asl.npz
    python scripts/train_spotter.py DATA other.npz --without DATA/wlasl/dictionary

It learns from train and val, and prints its accuracy on test. With --choose it learns from train and is scored on val,
which is how its settings were chosen. --without leaves out the words of a dictionary, and stores no words of its own,
so that the dictionary can be tested fairly.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from sslsdata.features.spotter import BLOCKS, PALM, hand_features, load_encoder, signing_part, unit

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tools"))
from read_wlasl import read_clips

# Where WLASL's signers have their shoulders, and how far above them the nose is, in heights of the frame.
SHOULDERS_Y, NOSE_HEIGHT = -0.08, 0.24
MIRROR = np.float32([-1, 1])
FINGER_OF = np.repeat(np.arange(5), 4)
BATCH, LEARNING_RATE, LOGIT_SCALE = 256, 8e-3, 16


def left_and_right(hands):
    """WLASL's two slots do not say which hand is which. Viterbi decides, by continuity, side and the fingers' curl."""
    palm, wrist = hands[:, :, PALM].mean(axis=2), hands[:, :, 0]
    normal = np.cross(hands[:, :, 5] - wrist, hands[:, :, 17] - wrist)
    curl = hands[:, :, [3, 4, 8, 12, 16, 20]].mean(axis=2) - palm
    rightness = np.nan_to_num((unit(normal) * unit(curl)).sum(axis=-1) - np.tanh(6 * palm[..., 0]) / 2)
    gains = (rightness[:, 1] - rightness[:, 0]).tolist()
    moves = np.linalg.norm(palm[1:, :, None, :2] - palm[:-1, None, :, :2], axis=-1)
    costs = 40 * np.nan_to_num(moves, nan=1).clip(max=0.15)
    kept, swapped, came_swapped = gains[0], -gains[0], []
    for gain, ((a, b), (c, d)) in zip(gains[1:], costs.tolist(), strict=True):
        stay, change = a + d, b + c
        came_swapped.append((swapped - change > kept - stay, swapped - stay > kept - change))
        kept, swapped = max(kept - stay, swapped - change) + gain, max(kept - change, swapped - stay) - gain
    states = [swapped > kept]
    for choices in reversed(came_swapped):
        states.append(choices[states[-1]])
    return np.where(np.array(states[::-1])[:, None, None, None], hands[:, ::-1], hands)


def bridged(hands, longest_frames=8):
    """Fills short gaps by a straight line, as the package's pose features do."""
    for hand in hands.swapaxes(0, 1):
        found = np.flatnonzero(np.isfinite(hand[:, 0, 0]))
        for gap in np.flatnonzero((np.diff(found) > 1) & (np.diff(found) <= longest_frames)):
            first, last = found[gap], found[gap + 1]
            hand[first : last + 1] = np.linspace(hand[first], hand[last], last - first + 1)
    return hands


def turns(angles):
    return np.stack([np.cos(angles), np.sin(angles), -np.sin(angles), np.cos(angles)], -1).reshape(*angles.shape, 2, 2)


class Signs:
    """Clips laid end to end in `frames`. The sign of clip `i` runs from `first[i]` to `last[i]`."""

    def __init__(self, clips, words):
        self.labels = np.searchsorted(words, [clip.word for clip in clips])
        parts = [
            bridged((left_and_right(clip.hands) - np.float32([0, SHOULDERS_Y, 0])) / NOSE_HEIGHT) for clip in clips
        ]
        cores = [signing_part(part, rate=27) for part in parts]
        starts = np.cumsum([0, *map(len, parts[:-1])])
        self.first, self.last = starts + [core.start for core in cores], starts + [core.stop - 1 for core in cores]
        self.frames = np.concatenate(parts)
        # Hands on their way up or down stand for hands at rest. All are made right hands.
        frame, side = np.nonzero(self.frames[:, :, PALM, 1].mean(axis=2) > 1.2)
        low = self.frames[frame, side, :, :2] * np.where(side[:, None, None], 1, MIRROR)
        self.resting = low - low[:, PALM].mean(axis=1, keepdims=True)

    def sentence(self, chosen, random, strength):
        """Signs the chosen clips one after another, quickly, each by another made-up signer.

        Returns the features of every step, and for each step its place in `chosen`, or -1 between two signs.
        """
        count, lengths = len(chosen), (self.last - self.first)[chosen]
        kept = lengths * random.uniform(0.55, 1, count)
        starts = self.first[chosen] + (lengths - kept) * random.beta(1, 1.5, count)
        steps = np.rint(kept / np.exp(random.uniform(np.log(1.8), np.log(5), count))).clip(3, 12).astype(int)
        between = random.integers(0, 3, count)
        owner, offsets = np.repeat(np.arange(count), steps + between), np.cumsum([0, *(steps + between)[:-1]])
        place = np.arange(len(owner)) - offsets[owner]
        progress = ((place + random.uniform(0.2, 0.8, len(owner))) / steps[owner]).clip(max=1)
        progress **= np.exp(random.normal(0, 0.2, count))[owner]
        hands = self.frames[np.rint(starts[owner] + kept[owner] * progress).astype(int)]

        def noise(spread, *shape):
            """The same for all steps of a sign."""
            return (np.float32(spread * strength) * random.standard_normal((count, *shape), np.float32))[owner]

        def mean(values):
            sums, numbers = (np.add.reduceat(each, offsets) for each in (np.nan_to_num(values), np.isfinite(values)))
            return (sums / np.maximum(numbers, 1))[owner]

        # Depth serves only to show each hand from another side.
        hands = hands[..., :2] + (hands[..., 2:] - hands[:, :, PALM, 2:].mean(axis=2, keepdims=True)) * noise(
            0.3, 2, 1, 2
        )
        # A signer who sits often has the other hand resting in view.
        resting = self.resting[random.integers(len(self.resting), size=count)]
        resting = (resting + random.uniform((-1, 0.7), (0.1, 2.4), (count, 1, 2)))[owner]
        is_idle = (mean(1.0 * np.isfinite(hands[:, :, 0, 0])) < 0.3) & (random.random(count) < 0.5)[owner, None]
        hands[is_idle] = np.stack([resting * MIRROR, resting], axis=1)[is_idle]

        palm = hands[:, :, PALM].mean(axis=2, keepdims=True)
        shape = hands - palm
        bases = shape[:, :, 1::4][:, :, FINGER_OF]
        bends = (turns(noise(0.09, 2, 5)) * np.exp(noise(0.08, 2, 5, 1, 1)))[:, :, FINGER_OF]
        fingers = shape[:, :, 1:] - bases
        shape[:, :, 1:] = bases + fingers[..., :1] * bends[..., 0, :] + fingers[..., 1:] * bends[..., 1, :]
        shape = shape @ ((turns(noise(0.18, 2)) + noise(0.08, 2, 2, 2)) * np.exp(noise(0.12, 1, 1, 1)))
        shape += noise(0.011, 1, 1, 1) * random.standard_normal(shape.shape, np.float32)
        palm = mean(palm) + (palm - mean(palm)) * np.exp(noise(0.2, 1, 1, 1) - 0.1 * strength) + noise(0.05, 2, 1, 2)
        palm += random.normal(0, 0.008 * strength, palm.shape)
        whole = (turns(noise(0.08, 1)) + noise(0.08, 1, 2, 2)) * np.exp(noise(0.1, 1, 1, 1))
        hands = (palm + shape).astype(np.float32) @ whole + noise(0.16, 1, 1, 2) + np.float32([0, 0.08 * strength])

        # The dominant hand stays the same from sign to sign.
        height = mean(np.nan_to_num(3 - palm[:, :, 0, 1]))
        is_left_handed = height[:, 0] > 1.1 * height[:, 1]
        hands[is_left_handed] = hands[is_left_handed, ::-1] * MIRROR
        moving = np.flatnonzero(place >= steps[owner])
        before = (offsets + steps - 1)[owner[moving]]
        after = np.minimum(before + between[owner[moving]] + 1, len(hands) - 1)
        share = ((moving - before) / (after - before))[:, None, None, None]
        mixed, nearest = (
            hands[before] * (1 - share) + hands[after] * share,
            np.where(share < 0.5, hands[before], hands[after]),
        )
        hands[moving] = np.where(np.isnan(mixed), nearest, mixed)
        hands[random.random(hands.shape[:2]) < 0.03 * strength] = np.nan
        return hand_features(hands), np.where(place < steps[owner], owner, -1)


class Network(nn.Module):
    """The twin of `sslsdata.features.spotter.Encoder`, with dropout and a vector for each word."""

    def __init__(self, inputs, words, dropout, hand=160, width=256, outputs=192):
        super().__init__()
        sizes = {"hand0": (inputs, hand), "hand1": (hand, hand), "hand2": (3 * hand, hand), "both": (2 * hand, width)}
        sizes |= dict.fromkeys(BLOCKS, (3 * width, width)) | {"out": (width, outputs)}
        self.layers = nn.ModuleDict({name: nn.Linear(*size) for name, size in sizes.items()})
        self.words = nn.Parameter(0.05 * torch.randn(words, outputs))
        self.dropout = dropout

    def forward(self, features):
        def norm(values):
            return functional.rms_norm(values, values.shape[-1:], eps=1e-5)

        def window(values):
            padded = functional.pad(values, (0, 0) * (values.dim() - 1) + (1, 1))
            return torch.cat([padded[:-2], values, padded[2:]], dim=-1)

        def drop(values):
            return values * ((torch.rand_like(values) > self.dropout) / (1 - self.dropout)) if self.training else values

        layers = self.layers
        state = layers["hand0"](torch.from_numpy(features)).relu()
        state = state + layers["hand1"](norm(state)).relu()
        left, right = (state + layers["hand2"](window(norm(state))).relu()).unbind(1)
        state = layers["both"](drop(norm(torch.cat([torch.maximum(left, right), (left + right) / 2], dim=-1))))
        for name in BLOCKS:
            state = state + drop(layers[name](window(norm(state))).relu())
        return layers["out"](drop(norm(state)))


def orthogonalised(gradient):
    """The Muon update (Jordan et al., 2024). torch's own is in bfloat16, which is slow on most processors."""
    is_tall = gradient.shape[0] > gradient.shape[1]
    matrix = (gradient.T if is_tall else gradient) / (gradient.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix.T if is_tall else matrix


def train(signs, words, *, epochs, dropout, decay, strength, seed):
    """Each sign is classified by cosine, from its mean and from two of its steps alone."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    network = Network(hand_features(signs.frames[:1, ..., :2]).shape[2], len(words), dropout)
    momenta = {layer.weight: torch.zeros_like(layer.weight) for layer in network.layers.values()}
    adam = torch.optim.AdamW([network.words, *(layer.bias for layer in network.layers.values())], weight_decay=0.05)
    count = len(signs.labels)
    batches = [each for _ in range(epochs) for each in np.array_split(random.permutation(count), count // BATCH)]
    for number, chosen in enumerate(batches):
        features, owner = signs.sentence(chosen, random, strength)
        vectors, owner = network(features)[owner >= 0], owner[owner >= 0]
        sums, steps = torch.zeros(len(chosen), vectors.shape[1]), np.bincount(owner)
        picked = np.cumsum(steps) - steps + (steps * random.beta(2, 2, (2, len(steps)))).astype(int)
        vectors = torch.cat([sums.index_add(0, torch.from_numpy(owner), vectors), vectors[picked.ravel()]])
        logits = LOGIT_SCALE * functional.normalize(vectors) @ functional.normalize(network.words).T
        loss = functional.cross_entropy(logits, torch.from_numpy(signs.labels[chosen]).repeat(3), label_smoothing=0.1)
        network.zero_grad()
        loss.backward()
        rate = adam.param_groups[0]["lr"] = LEARNING_RATE * min((number + 1) / 40, 1, (1 - number / len(batches)) / 0.7)
        adam.step()
        with torch.no_grad():
            for weight, momentum in momenta.items():
                update = orthogonalised(weight.grad.lerp(momentum.lerp_(weight.grad, 0.05), 0.95))
                weight.mul_(1 - rate * decay).sub_(update, alpha=rate * 0.2 * max(weight.shape) ** 0.5)
        if number % 200 == 0:
            print(f"Batch {number} of {len(batches)}: loss {loss.item():.2f}, {time.process_time():.0f} s", flush=True)
    return network.eval()


@torch.no_grad()
def exported(network, signs, words):
    """The arrays of an `Encoder`. Without `words`, the vectors are only a background for a dictionary's."""
    features, owner = signs.sentence(np.arange(len(signs.labels))[::4], np.random.default_rng(0), 1.0)
    arrays = {name: values.numpy() for name, values in network.layers.state_dict().items()}
    arrays |= {"vectors": unit(network.words.numpy()), "mean": unit(network(features).numpy()[owner >= 0]).mean(axis=0)}
    return {name: values.astype(np.float16) for name, values in arrays.items()} | {"words": np.array(words, str)}


def accuracy(encoder, signs):
    """Percent of clips whose word is the first guess, and among the first five, by the package's own encoder."""
    clips = (signs.frames[first : last + 1 : 3, ..., :2] for first, last in zip(signs.first, signs.last, strict=True))
    scores = np.array([encoder.encode(hands).mean(axis=0) for hands in clips]) @ encoder.arrays["vectors"].T
    ranks = (scores > scores[np.arange(len(scores)), signs.labels, None]).sum(axis=1)
    return 100 * np.mean(ranks < 1), 100 * np.mean(ranks < 5)


def main(data, out, without, choose, epochs, seed):
    left_out = {path.stem for path in without.iterdir()} if without else set()
    clips = [clip for clip in read_clips(data / "wlasl/hands.npz") if clip.word not in left_out]
    words = sorted({clip.word for clip in clips})
    subsets = (["train"], ["val"]) if choose else (["train", "val"], ["test"])
    signs, held_out = (Signs([clip for clip in clips if clip.subset in names], words) for names in subsets)
    network = train(signs, words, epochs=epochs, dropout=0.2, decay=0.2, strength=1.1, seed=seed)
    # Clips of single letters are fingerspelling, and do not sign the word "a".
    named = ["" if without or (len(word) == 1 and word != "i") else word for word in words]
    np.savez(out, **exported(network, signs, named))
    first, five = accuracy(load_encoder(out), held_out)
    print(f"{len(held_out.labels):,} held-out clips of {len(words):,} words: {first:.1f}% right, {five:.1f}% in five")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--without", type=Path)
    parser.add_argument("--choose", action="store_true")
    parser.add_argument("--epochs", type=int, default=250)
    parser.add_argument("--seed", type=int, default=0)
    torch.set_num_threads(1)
    main(**vars(parser.parse_args()))
