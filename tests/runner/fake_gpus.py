"""What torch says of a machine with GPUs. Any use of one fails, since the tests' build of torch has no CUDA."""


def pretend_gpus(monkeypatch, capabilities=((8, 6),), *, driver_works=True):
    monkeypatch.setattr("torch.version.cuda", "12.8")
    monkeypatch.setattr("torch.cuda.device_count", lambda: len(capabilities))
    monkeypatch.setattr("torch.cuda.is_available", lambda: driver_works and bool(capabilities))
    monkeypatch.setattr("torch.cuda.get_device_capability", capabilities.__getitem__)
    monkeypatch.setattr("torch.cuda.get_arch_list", lambda: ["sm_75", "sm_80", "sm_90a", "sm_100", "compute_100"])
