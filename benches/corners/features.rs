//! Subscripts, ranges, reductions, scatters and loops.

use itertools::izip;

use crate::Corner;

/// A matrix whose every element is a function of the input, `N`, and its row and column.
fn each(name: &str, body: &str, element: impl Fn(&[f32], usize, usize, usize) -> f32 + 'static) -> Corner {
    Corner::of_matrix(name, body, move |a, y: &mut [f32], n| {
        let width = y.len().isqrt();
        for (i, row) in y.chunks_mut(width).enumerate() {
            row.iter_mut().enumerate().for_each(|(j, y)| *y = element(a, n, i, j));
        }
    })
}

/// A corner that goes row by row.
pub fn by_row(name: &str, body: &str, plain: impl Fn(&[f32], &mut [f32]) + 'static) -> Corner {
    Corner::of_matrix(name, body, move |a: &[f32], y: &mut [f32], n| {
        let width = y.len() / n;
        a.chunks(n).zip(y.chunks_mut(width)).for_each(|(a, y)| plain(a, y));
    })
}

fn subscripts() -> Vec<Corner> {
    vec![
        Corner::new("broadcast", ["N, N", "N"], "Y(i, j) = A(i, j) * B(i) + B(j)", |a: &[f32], b: &[f32], y, n| {
            for (a, y, scale) in izip!(a.chunks(n), y.chunks_mut(n), b) {
                izip!(a, y, b).for_each(|(a, y, b)| *y = a * scale + b);
            }
        }),
        each("indices as values", "Y(i, j) = A(i, j) + (i - j)", |a, n, i, j| a[i * n + j] + (i as i32 - j as i32) as f32),
        by_row("reverse", "Y(i, j) = A(i, N - 1 - j)", |a, y| izip!(a.iter().rev(), y).for_each(|(a, y)| *y = *a)),
        each("every other", "Y(i, j) = A(2 * i, 2 * j)", |a, n, i, j| a[2 * i * n + 2 * j]),
        each("upsample", "Y(i, j) = A(i / 2, j / 2)", |a, n, i, j| a[i / 2 * n + j / 2]).large(500),
        each("tile", "Y(i, j) = A(i % 3, j % 3) where i in 0:N, j in 0:N", |a, n, i, j| a[i % 3 * n + j % 3]),
        by_row("roll", "Y(i, j) = A(i, (j + N / 2) % N) where j in 0:N", |a, y| {
            y.copy_from_slice(a);
            y.rotate_left(a.len() / 2);
        }),
        by_row("concatenate", "Y(i, j) = j < N ? A(i, j) : A(i, j - N) where j in 0:2 * N", |a, y| {
            y.chunks_mut(a.len()).for_each(|half| half.copy_from_slice(a));
        }),
        by_row("interleave", "float(N, 2 * N) Y  Y(i, 2 * j) = A(i, j)  Y(i, 2 * j + 1) = -A(i, j)", |a, y| {
            izip!(a, y.as_chunks_mut().0).for_each(|(a, y)| *y = [*a, -a]);
        }),
        Corner::of_matrix("flatten", "Y(p) = A(p / N, p % N) where p in 0:N * N", |a: &[f32], y, _| y.copy_from_slice(a)),
        each("lower triangle", "Y(i, j) = j <= i ? A(i, j) : 0", |a, n, i, j| if j <= i { a[i * n + j] } else { 0.0 }),
        by_row("pad", "Y(i, j) = pad(A(i, j - 1), 0) + pad(A(i, j + 1), 0) where i in 0:N, j in 0:N", |a, y| {
            (y[0], y[a.len() - 1]) = (a[1], a[a.len() - 2]);
            izip!(a.windows(3), &mut y[1..]).for_each(|(a, y)| *y = a[0] + a[2]);
        }),
        each(
            "clamped box",
            "Y(i, j) +=! A(clamp(i + u - 1, 0, N - 1), clamp(j + v - 1, 0, N - 1)) where i in 0:N, j in 0:N, u in 0:3, v in 0:3",
            |a, n, i, j| {
                let around = |at: usize| [at.saturating_sub(1), at, (at + 1).min(n - 1)];
                around(i).iter().map(|i| around(j).iter().map(|j| a[i * n + j]).sum::<f32>()).sum()
            },
        ),
        each("max pool", "Y(i, j) max=! A(2 * i + u, 2 * j + v) where u in 0:2, v in 0:2", |a, n, i, j| {
            let at = 2 * i * n + 2 * j;
            a[at].max(a[at + 1]).max(a[at + n].max(a[at + n + 1]))
        }),
        each(
            "bilinear resize",
            "Y(i, j) = (A(y, x) * (1 - s) + A(y, x + 1) * s) * (1 - t) + (A(y + 1, x) * (1 - s) + A(y + 1, x + 1) * s) * t
                where i in 0:N, j in 0:N, y = int32(0.625 * i), x = int32(0.625 * j), t = 0.625 * i - y, s = 0.625 * j - x",
            |a, n, i, j| {
                let [(y, t), (x, s)] = [i, j].map(|at| 0.625 * at as f32).map(|at| (at as usize, at.fract()));
                let [high, low] = [y, y + 1].map(|y| a[y * n + x] * (1.0 - s) + a[y * n + x + 1] * s);
                high * (1.0 - t) + low * t
            },
        ),
    ]
}

fn channels() -> Vec<Corner> {
    const PICTURE: &str = "N, N, 3";
    let gray = "Y(i, j) = uint8((77 * A(i, j, 0) + 150 * A(i, j, 1) + 29 * A(i, j, 2)) >> 8)";
    vec![
        Corner::new("pixels to gray", [PICTURE, "1"], gray, |a: &[u8], _: &[u8], y, _| {
            let gray = |[r, g, b]: [u16; 3]| ((77 * r + 150 * g + 29 * b) >> 8) as u8;
            izip!(a.as_chunks().0, y).for_each(|(pixel, y)| *y = gray(pixel.map(u16::from)));
        }),
        Corner::new(
            "pixels to planes",
            [PICTURE, "1"],
            "Y(c, i, j) = A(i, j, c) / 255.0",
            |a: &[u8], _: &[u8], y, n| {
                for (c, plane) in y.chunks_mut(n * n).enumerate() {
                    izip!(a.as_chunks::<3>().0, plane).for_each(|(pixel, y)| *y = f32::from(pixel[c]) / 255.0);
                }
            },
        ),
        Corner::new("planes to pixels", ["3, N, N", "1"], "Y(i, j, c) = A(c, i, j)", |a: &[u8], _: &[u8], y, n| {
            let planes = izip!(a, &a[n * n..], &a[2 * n * n..]);
            izip!(planes, y.as_chunks_mut().0).for_each(|((r, g, b), y)| *y = [*r, *g, *b]);
        }),
        Corner::new("swap channels", [PICTURE, "1"], "Y(i, j, c) = A(i, j, 2 - c)", |a: &[u8], _: &[u8], y, _| {
            izip!(a.as_chunks().0, y.as_chunks_mut().0).for_each(|([r, g, b], y)| *y = [*b, *g, *r]);
        }),
        Corner::new(
            "scale channels",
            [PICTURE, "3"],
            "Y(i, j, c) = A(i, j, c) * B(c)",
            |a: &[f32], b: &[f32], y, _| {
                let scale = |[r, g, blue]: [f32; 3]| [r * b[0], g * b[1], blue * b[2]];
                izip!(a.as_chunks().0, y.as_chunks_mut().0).for_each(|(pixel, y)| *y = scale(*pixel));
            },
        ),
        Corner::new("colour matrix", [PICTURE, "3, 3"], "Y(i, j, c) +=! A(i, j, k) * B(c, k)", |a: &[f32], b, y, _| {
            let matrix: [[f32; 3]; 3] = b.as_chunks().0.try_into().unwrap();
            let mix = |p: &[f32; 3]| matrix.map(|row| row[0] * p[0] + row[1] * p[1] + row[2] * p[2]);
            izip!(a.as_chunks().0, y.as_chunks_mut().0).for_each(|(pixel, y)| *y = mix(pixel));
        }),
        Corner::new(
            "complex product",
            ["N, N, 2"; 2],
            "Y(i, j, c) = c == 0 ? A(i, j, 0) * B(i, j, 0) - A(i, j, 1) * B(i, j, 1)
                : A(i, j, 0) * B(i, j, 1) + A(i, j, 1) * B(i, j, 0) where c in 0:2",
            |a: &[f32], b: &[f32], y, _| {
                let all = izip!(a.as_chunks().0, b.as_chunks().0, y.as_chunks_mut().0);
                all.for_each(|([p, q], [r, s], y)| *y = [p * r - q * s, p * s + q * r]);
            },
        ),
    ]
}

fn reductions() -> Vec<Corner> {
    let greatest = |best: (usize, f32), (at, x): (usize, &f32)| if *x > best.1 { (at, *x) } else { best };
    vec![
        Corner::of_matrix("total", "Y +=! A(i, j)", |a: &[f32], y, _| y[0] = a.iter().sum::<f32>()),
        by_row("product", "Y(i) *=! A(i, j) + 0.51", |a, y| y[0] = a.iter().map(|a| a + 0.51).product()),
        Corner::of_matrix("column sums", "Y(j) +=! A(i, j)", |a: &[f32], y: &mut [f32], n| {
            y.fill(0.0);
            a.chunks(n).for_each(|row| izip!(row, &mut *y).for_each(|(a, y)| *y += a));
        }),
        Corner::of_matrix("argmax of rows", "Y(i) argmax=! A(i, j)", move |a: &[f32], y, n| {
            izip!(a.chunks(n), y).for_each(|(a, y)| *y = a.iter().enumerate().fold((0, 0.0), greatest).0 as i32);
        }),
        Corner::of_matrix("argmax of columns", "Y(j) argmax=! A(i, j)", |a: &[f32], y: &mut [i32], n| {
            let mut best = vec![0.0; n];
            for (row, i) in a.chunks(n).zip(0..) {
                izip!(row, &mut best, &mut *y)
                    .for_each(|(a, best, y)| (*best, *y) = if a > best { (*a, i) } else { (*best, *y) });
            }
        }),
        Corner::new("ranks", ["N", "1"], "Y(i) +=! A(j) < A(i)", |a: &[f32], _: &[f32], y, _| {
            izip!(a, y).for_each(|(own, y)| *y = a.iter().map(|other| i32::from(other < own)).sum::<i32>());
        }),
        Corner::new("filter", ["N * N", "N"], "Y(i) +=! A(i + k) * B(k)", |a: &[f32], b: &[f32], y: &mut [f32], _| {
            y.fill(0.0);
            b.iter().enumerate().for_each(|(k, b)| izip!(&a[k..], &mut *y).for_each(|(a, y)| *y += a * b));
        })
        .large(150),
        Corner::new(
            "triangular product",
            ["N, N"; 2],
            "Y(i, j) +=! A(i, k) * B(k, j) where k in 0:i + 1",
            |a: &[f32], b: &[f32], y: &mut [f32], n| {
                for (i, y) in y.chunks_mut(n).enumerate() {
                    y.fill(0.0);
                    izip!(&a[i * n..][..=i], b.chunks(n))
                        .for_each(|(a, b)| izip!(b, &mut *y).for_each(|(b, y)| *y += a * b));
                }
            },
        )
        .large(300),
        Corner::new(
            "ragged sums",
            ["N, N"; 2],
            "Y(i, j) +=! A(i, k) where j in 0:N, k in 0:min(B(i, j), N)",
            |a: &[f32], b: &[i32], y: &mut [f32], n| {
                for (a, b, y) in izip!(a.chunks(n), b.chunks(n), y.chunks_mut(n)) {
                    izip!(b, y).for_each(|(b, y)| *y = a[..n.min(*b as usize)].iter().sum());
                }
            },
        )
        .large(200),
    ]
}

fn gathers_and_scatters() -> Vec<Corner> {
    vec![
        Corner::new("gather", ["N", "N, N"], "Y(i, j) = A(B(i, j))", |a: &[f32], b: &[i32], y, _| {
            izip!(b, y).for_each(|(b, y)| *y = a[*b as usize]);
        }),
        Corner::new("gather by int64", ["N", "N, N"], "Y(i, j) = A(B(i, j))", |a: &[f32], b: &[i64], y, _| {
            izip!(b, y).for_each(|(b, y)| *y = a[*b as usize]);
        }),
        Corner::new("table of bytes", ["256", "N, N"], "Y(i, j) = A(B(i, j))", |a: &[u8], b: &[u8], y, _| {
            let table: &[u8; 256] = a.try_into().unwrap();
            izip!(b, y).for_each(|(b, y)| *y = table[usize::from(*b)]);
        }),
        Corner::new("gather rows", ["N, N", "N"], "Y(i, j) = A(B(i), j)", |a: &[f32], b: &[i32], y: &mut [f32], n| {
            izip!(b, y.chunks_mut(n)).for_each(|(b, y)| y.copy_from_slice(&a[*b as usize * n..][..n]));
        }),
        Corner::new(
            "gather columns",
            ["N, N", "N"],
            "Y(i, j) = A(i, B(j))",
            |a: &[f32], b: &[i32], y: &mut [f32], n| {
                izip!(a.chunks(n), y.chunks_mut(n))
                    .for_each(|(a, y)| izip!(b, y).for_each(|(b, y)| *y = a[*b as usize]));
            },
        ),
        Corner::new(
            "scatter sums",
            ["N, N"; 2],
            "float(N) Y  Y(B(i, j)) += A(i, j)",
            |a: &[f32], b: &[i32], y: &mut [f32], _| {
                y.fill(0.0);
                izip!(a, b).for_each(|(a, b)| y[*b as usize] += a);
            },
        ),
        Corner::new(
            "scatter maxima",
            ["N, N"; 2],
            "float(N, N) Y  Y(i, B(i, j)) max= A(i, j)",
            |a: &[f32], b: &[i32], y: &mut [f32], n| {
                for (a, b, y) in izip!(a.chunks(n), b.chunks(n), y.chunks_mut(n)) {
                    y.fill(0.0);
                    izip!(a, b).for_each(|(a, b)| y[*b as usize] = y[*b as usize].max(*a));
                }
            },
        ),
        Corner::new(
            "scatter rows",
            ["N, N", "N"],
            "float(N, N) Y  Y(B(i), j) += A(i, j)",
            |a: &[f32], b: &[i32], y: &mut [f32], n| {
                y.fill(0.0);
                izip!(a.chunks(n), b).for_each(|(a, b)| izip!(a, &mut y[*b as usize * n..]).for_each(|(a, y)| *y += a));
            },
        ),
        Corner::of_matrix("histogram", "int32(256) Y  Y(A(i, j)) += 1", |a: &[u8], y: &mut [i32], _| {
            let counts: &mut [i32; 256] = y.try_into().unwrap();
            counts.fill(0);
            a.iter().for_each(|a| counts[usize::from(*a)] += 1);
        }),
    ]
}

fn running<T: Copy + Default>(a: &[T], y: &mut [T], step: impl Fn(T, T) -> T) {
    izip!(a, y).fold(T::default(), |last, (a, y)| {
        *y = step(last, *a);
        *y
    });
}

fn loops() -> Vec<Corner> {
    let scan = |ty: &str| format!("{ty}(N) Y  for t in 0:N {{ Y(t) = pad(Y(t - 1), 0) + A(t) }}");
    vec![
        Corner::new("scan", ["N", "1"], &scan("float"), |a, _: &[f32], y, _| running(a, y, |y: f32, a| y + a)).large(300_000),
        Corner::new("scan of int32", ["N", "1"], &scan("int32"), |a, _: &[f32], y, _| running(a, y, i32::wrapping_add)).large(300_000),
        Corner::new("scan by a scalar", ["N", "1"], "float(N) Y  s = 0.0  for t in 0:N { s = 0.9 * s + A(t)  Y(t) = s }", |a, _: &[f32], y, _| {
            running(a, y, |y: f32, a| 0.9 * y + a);
        })
        .large(300_000),
        by_row("scan of rows", "float(N, N) Y  for t in 0:N { Y(i, t) = pad(Y(i, t - 1), 0) + A(i, t) }", |a, y| running(a, y, |y, a| y + a)),
        Corner::of_matrix("scan of columns", "Y(i, j) = A(i, j)  for t in 1:N { Y(t, j) = Y(t - 1, j) + A(t, j) }", |a: &[f32], y: &mut [f32], n| {
            y[..n].copy_from_slice(&a[..n]);
            for t in 1..n {
                let (done, rest) = y.split_at_mut(t * n);
                izip!(&done[(t - 1) * n..], &a[t * n..], rest).for_each(|(last, a, y)| *y = last + a);
            }
        }),
        Corner::of_matrix(
            "cheapest path",
            "float(N, N) Y  for i in 0:N { for j in 0:N { Y(i, j) = A(i, j) + min(pad(Y(i - 1, j), 0), pad(Y(i, j - 1), 0)) } }",
            |a: &[f32], y: &mut [f32], n| {
                for (i, j) in itertools::iproduct!(0..n, 0..n) {
                    let (at, zero) = (i * n + j, 0.0f32);
                    y[at] = a[at] + if i > 0 { y[at - n] } else { zero }.min(if j > 0 { y[at - 1] } else { zero });
                }
            },
        )
        .large(400),
        Corner::new("substitution", ["N, N", "N"], "float(N) Y  for t in 0:N { s +=! A(t, k) * Y(k) where k in 0:t  Y(t) = (B(t) - s) / N }", |a: &[f32], b: &[f32], y: &mut [f32], n| {
            for t in 0..n {
                y[t] = (b[t] - izip!(&a[t * n..], &y[..t]).map(|(a, y)| a * y).sum::<f32>()) / n as f32;
            }
        }),
        Corner::of_matrix("all shortest paths", "Y(i, j) = A(i, j)  for k in 0:N { Y(i, j) = min(Y(i, j), Y(i, k) + Y(k, j)) }", |a: &[f32], y: &mut [f32], n| {
            y.copy_from_slice(a);
            for k in 0..n {
                let through = y[k * n..][..n].to_vec();
                for row in y.chunks_mut(n) {
                    let first = row[k];
                    izip!(row, &through).for_each(|(y, second)| *y = y.min(first + second));
                }
            }
        })
        .large(200),
        Corner::of_matrix("iteration", "Y(i, j) = A(i, j)  for t in 0:8 { Y(i, j) = 0.5 * (Y(i, j) + A(i, j) / Y(i, j)) }", |a: &[f32], y, _| {
            izip!(a, y).for_each(|(a, y)| *y = (0..8).fold(*a, |y, _| 0.5 * (y + a / y)));
        }),
        Corner::new("smoothing", ["N", "1"], "Y(i) = A(i)  for t in 0:100 { Y(i) = 0.5 * (Y(i - 1) + Y(i + 1)) where i in 1:N - 1 }", |a: &[f32], _: &[f32], y: &mut [f32], _| {
            let [mut old, mut new] = [a.to_vec(), a.to_vec()];
            for _ in 0..100 {
                izip!(old.windows(3), &mut new[1..]).for_each(|(old, new)| *new = 0.5 * (old[0] + old[2]));
                std::mem::swap(&mut old, &mut new);
            }
            y.copy_from_slice(&old);
        })
        .large(10_000),
    ]
}

pub fn corners() -> Vec<Corner> {
    [subscripts(), channels(), reductions(), gathers_and_scatters(), loops()].into_iter().flatten().collect()
}
