//! Times the transport solver on a cost matrix in an `.npy` file, between uniform weights, so that
//! `peers/compare.py` can set it beside POT. Prints the cost and the seconds.

use std::time::Instant;

use meanpath::formats::read_array;
use meanpath::metrics::transport;

#[expect(clippy::print_stdout, reason = "this is a program")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let array = read_array(&std::env::args().nth(1).ok_or("name an .npy file")?)?;
    let &[rows, columns] = array.shape() else { return Err("the costs are a matrix".into()) };
    let costs: Vec<f64> = (0..rows * columns).map(|position| array.get(position as u64)).collect();
    let began = Instant::now();
    let cost =
        transport(&vec![1.0 / rows as f64; rows], &vec![1.0 / columns as f64; columns], &costs)?
            .cost;
    println!("{cost} {}", began.elapsed().as_secs_f64());
    Ok(())
}
