def test_the_nodes_outlast_every_fault(peer, tmp_path, capfd):
    """How soon they recover, and their memory, are for the full run of benchmarks/ros/soak.py."""
    from benchmarks.ros.soak import FAULTS, SCENE, soak

    scene = SCENE.model_copy(update={"duration_s": 1.0})
    result = soak(scene, tmp_path, duration_s=0, seed=0, process_per_node=False, pause_s=0.7)
    assert set(result.recoveries_s) >= set(FAULTS)
    assert (result.crashes, result.not_finite) == (0, 0)
    assert "Traceback" not in capfd.readouterr().err
