//! A quick slice of the calibration benchmark, with fewer models and on seeds of its own.

use offbeat_tests::calibration::Setup;
use offbeat_tests::calibration::grid::{Logger, Shape, World};
use offbeat_tests::calibration::targets::{Target, tables, targets};

#[test]
fn a_slice_of_the_benchmark_meets_its_targets() {
    let slice = [
        (World::Inventory, Logger::Noisy, Shape::Episodes(400)),
        (World::Plant, Logger::Noisy, Shape::Episodes(50)),
        (World::CartPole, Logger::Mixed, Shape::Episodes(20)),
        (World::Inventory, Logger::Improving, Shape::Ragged),
        (World::Plant, Logger::Narrow, Shape::Unbroken),
        (World::Process, Logger::Deterministic, Shape::Episodes(9)),
        (World::Offers, Logger::NoEffect, Shape::Episodes(400)),
    ];
    let setups = slice.into_iter().zip(9000..).map(|((world, logger, shape), seed)| Setup {
        world,
        logger,
        shape,
        seed,
        auto: false,
    });
    let cases: Vec<_> = setups.flat_map(|setup| setup.cases(&["evaluation.models=5"])).collect();
    let cases: Vec<_> = cases.iter().collect();
    let meets = |target: &Target| target.is_met() && target.found.1 > 0;
    assert!(targets(&cases).iter().all(meets), "{}", tables(&cases));
}
