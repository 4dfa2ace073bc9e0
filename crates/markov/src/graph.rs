//! Searches in a directed graph, given as the pattern of a sparse matrix. None of them recurses.

use meanpath_linalg::Sparse;

/// Which nodes can be reached from the sources.
pub(crate) fn reachable(graph: &Sparse, sources: impl IntoIterator<Item = usize>) -> Vec<bool> {
    let mut seen = vec![false; graph.height()];
    let mut pending: Vec<usize> = sources.into_iter().collect();
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut seen[node], true) {
            pending.extend(graph.row(node).map(|(next, _)| next).filter(|&next| !seen[next]));
        }
    }
    seen
}

/// The positions that hold `true`.
pub(crate) fn members(flags: &[bool]) -> impl Iterator<Item = usize> + '_ {
    (0..flags.len()).filter(|&i| flags[i])
}

/// The strongly connected components among the nodes that the sources reach, each sorted, by
/// Tarjan's algorithm.
pub(crate) fn components(
    graph: &Sparse,
    sources: impl IntoIterator<Item = usize>,
) -> Vec<Vec<usize>> {
    const UNSEEN: usize = 0;
    const DONE: usize = usize::MAX;
    // For an open node, the lowest height on the stack that it is known to reach.
    let mut low = vec![UNSEEN; graph.height()];
    let (mut found, mut stack) = (Vec::new(), Vec::new());
    for source in sources {
        // Each entry is a node, its height on the stack, and how many of its edges are done.
        let mut path = Vec::new();
        let mut entering = (low[source] == UNSEEN).then_some(source);
        loop {
            if let Some(node) = entering.take() {
                stack.push(node);
                low[node] = stack.len();
                path.push((node, stack.len(), 0));
            }
            let Some((node, height, edge)) = path.last_mut() else { break };
            match graph.row_slices(*node).0.get(*edge).map(|&next| next as usize) {
                Some(next) if low[next] == UNSEEN => entering = Some(next),
                Some(next) => {
                    low[*node] = low[*node].min(low[next]);
                    *edge += 1;
                }
                None => {
                    if low[*node] == *height {
                        let mut component = stack.split_off(*height - 1);
                        component.iter().for_each(|&member| low[member] = DONE);
                        component.sort_unstable();
                        found.push(component);
                    }
                    path.pop();
                }
            }
        }
    }
    found
}

/// Potentials u that level the weights w of a strongly connected graph: the largest
/// w(i, j) + u(j) − u(i) is the maximum cycle mean. By Howard's policy iteration.
pub(crate) fn leveling_potentials(edges: &[Vec<(usize, f64)>]) -> Vec<f64> {
    const SLACK: f64 = 1e-13;
    let heaviest = |row: &Vec<(usize, f64)>| row.iter().copied().max_by(|x, y| x.1.total_cmp(&y.1));
    let mut choice: Vec<_> = edges.iter().map(|row| heaviest(row).unwrap_or((0, 0.0))).collect();
    let mut potential = vec![0.0; edges.len()];
    for _ in 0..1000 {
        let mean = follow_choices(&choice, &mut potential);
        let mut improved = false;
        for (node, row) in edges.iter().enumerate() {
            for &(next, weight) in row {
                let (current, current_weight) = choice[node];
                let gain = weight + potential[next] - current_weight - potential[current];
                let margin = SLACK * (1.0 + potential[next].abs());
                let lead = mean[next] - mean[current];
                if lead > SLACK || (lead >= -SLACK && gain > margin) {
                    choice[node] = (next, weight);
                    improved = true;
                }
            }
        }
        if !improved {
            break;
        }
    }
    potential
}

/// The mean weight of the cycle that each node's choices lead to. Also updates the potentials.
fn follow_choices(choice: &[(usize, f64)], potential: &mut [f64]) -> Vec<f64> {
    let mut mean = vec![f64::NAN; choice.len()];
    let mut visited = vec![false; choice.len()];
    for first in 0..choice.len() {
        let (mut path, mut node) = (Vec::new(), first);
        while !std::mem::replace(&mut visited[node], true) {
            path.push(node);
            node = choice[node].0;
        }
        let root = path.iter().position(|&earlier| earlier == node);
        if let Some(root) = root {
            let cycle = &path[root..];
            mean[node] = cycle.iter().map(|&i| choice[i].1).sum::<f64>() / cycle.len() as f64;
        }
        // A cycle's root keeps its old potential, which is what makes the iteration end.
        for &member in path.iter().rev().filter(|&&member| member != node) {
            let (next, weight) = choice[member];
            mean[member] = mean[next];
            potential[member] = weight - mean[next] + potential[next];
        }
    }
    mean
}
