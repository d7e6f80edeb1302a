"""The papers' claims, as experiments that anyone can run again."""

from convbook.claims import alexnet, densenet, nin

CLAIMS = {claim.name: claim for paper in (alexnet, nin, densenet) for claim in paper.CLAIMS}
