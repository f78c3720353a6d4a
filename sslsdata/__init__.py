"""Cut long, captioned sign-language videos into video-sentence pairs."""
