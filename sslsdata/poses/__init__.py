"""The signer's body, hands and face as points: finding them, their files, features and evidence. No torch."""
