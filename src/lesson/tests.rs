use super::*;

const GIVEN: &str = "# A table.\nx = arange(50, 62).reshape(3, 4)\n\n";

fn lesson(question: &str) -> Lesson {
    Lesson::parse(&format!("{GIVEN}{question}"), "test").unwrap()
}

/// Checks each answer's verdict: `right`, or words from what is said to be wrong.
#[track_caller]
fn assert_marks(question: &str, cases: &[(&str, &str)]) {
    let lesson = lesson(question);
    for (answer, expected) in cases {
        match lesson.judge(1, answer, &Workspace::new()).unwrap() {
            Verdict::Right => assert_eq!("right", *expected, "{answer}"),
            Verdict::Wrong(fault) => assert!(*expected != "right" && fault.contains(expected), "{answer}: {fault}"),
        }
    }
}

#[test]
fn every_lesson_of_the_course_is_sound_and_complete() {
    let course = course().unwrap();
    assert_eq!(
        course.len(),
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/lessons")).unwrap().count()
    );
    for Entry { key, lesson } in course {
        lesson.check(&Workspace::new()).unwrap_or_else(|failure| panic!("{key}: {}", failure.render(false)));
        let asks = |task| lesson.questions().any(|(_, question)| question.task == task);
        assert!(asks(Task::Exercise) && asks(Task::Predict), "{key}");
        assert!(lesson.questions().all(|(_, question)| !question.hints.is_empty()), "{key}");
    }
}

#[test]
fn wrong_views_are_told_apart() {
    assert_marks(
        "# @exercise Transpose it.\ny = x.T",
        &[
            ("y = x.permute(1, 0)", "right"),
            ("t = x.numpy().T; y = t", "right"),
            ("", "nothing is named `y`"),
            ("y = x.nope", "it fails"),
            ("y = 3", "yours is int"),
            ("y = x", "the shape is (3, 4), and it should be (4, 3)"),
            ("y = x.T.float()", "the dtype is float32"),
            ("y = x.T.to('sim:0')", "the device is sim:0"),
            ("y = x.reshape(4, 3)", "right shape, wrong order: look at [0, 1], which is 51 and should be 54"),
            ("y = x.T + 1", "right shape, wrong values: look at [0, 0]"),
            ("y = x.T.contiguous()", "right values, but you copied 96 B: make a view of `x`"),
            ("x = x.clone(); y = x.T", "you copied 96 B"),
        ],
    );
}

#[test]
fn an_answer_has_to_follow_from_the_givens() {
    let spelled = "tensor([50, 54, 58])";
    assert_marks(
        "# @exercise Copy the first column.\ny = x[:, 0].clone()",
        &[
            ("y = empty(3, dtype=int64); y.copy_(x.T[0])", "right"),
            (&format!("y = {spelled}"), "do not follow"),
            (&format!("y = 0 * x[:, 0] + {spelled}"), "do not follow"),
            ("y = arange(50, 62, 4)", "do not follow"),
            ("y = x[:, 0]", "shares memory with `x`"),
            ("y = x.clone()[:, 0]", "the strides are (4,), and should be (1,)"),
            ("y = x[:, 0].clone(); x.zero_()", "`x` no longer has"),
        ],
    );
    assert_marks(
        "# @exercise The largest.\ny = x.max().item()",
        &[("y = 61", "do not follow"), ("y = int(x.max())", "right")],
    );
}

#[test]
fn a_write_in_place_has_to_reach_the_given_memory() {
    assert_marks(
        "# @exercise Clear the first row.\nx[0] = 0",
        &[
            ("row = x[0]; row.zero_()", "right"),
            ("", "wrong values"),
            ("x = x.clone(); x[0] = 0", "new memory"),
            ("x[:] = tensor([[0, 0, 0, 0], [54, 55, 56, 57], [58, 59, 60, 61]])", "do not follow"),
        ],
    );
}

#[test]
fn a_teacher_can_ask_for_less_and_for_more() {
    assert_marks(
        "# @exercise Any two.\n# @ignore values, storage strides\ny = x[0, :2]\nassert y[0] != y[1], 'they are equal'",
        &[("y = arange(4)[::2]", "right"), ("y = tensor([1, 1])", "they are equal")],
    );
}

#[test]
fn a_guess_is_read_as_people_write_it_and_never_run() {
    let typed = ["1, 4", "(1,4)", "[1, 4]", "1 4", "s = (1, 2 * 2)"].map(|guess| (guess, "right"));
    assert_marks("# @predict Strides?\ns = x.T.stride()", &typed);
    assert_marks(
        "# @predict Strides?\ns = x.T.stride()",
        &[("x.T.stride()", "nothing is run"), ("1, 3", "all but the 3"), ("5, 5", "it is not"), ("1", "2 numbers")],
    );
    assert_marks(
        "# @predict View or copy?\nk = explain(x.T)['kind']",
        &[
            ("A view", "right"),
            ("k = 'view'", "right"),
            ("copy", "it is not"),
            ("explain(x.T)['kind']", "nothing is run"),
        ],
    );
    assert_marks("# @predict Bytes?\nn = x.nbytes", &[("96 B", "right"), ("12×8", "right"), ("n", "nothing is run")]);
    assert_marks("# @predict Is it?\nb = x.is_contiguous()", &[("Yes", "right"), ("no", "it is not")]);
}

#[test]
fn a_right_guess_passes_in_any_reasonable_spelling() {
    let assert_reads = |solution: &str, right: &[&str], wrong: &[&str]| {
        let cases = right.iter().map(|guess| (*guess, "right")).chain(wrong.iter().map(|guess| (*guess, "")));
        assert_marks(&format!("# @predict Well?\na = {solution}"), &cases.collect_vec());
    };
    assert_reads(
        "'copy'",
        &["it copies", "It's a copy.", "copied", "it makes a copy", "not a view", "a copy, not a view"],
        &["a view", "not a copy", "it doesn't copy", "view or copy", "view, copy"],
    );
    assert_reads("'view'", &["no copy", "it doesn't copy", "it is just a view"], &["it copies"]);
    assert_reads("'device'", &["the GPU", "the device side"], &["cpu", "not the device"]);
    assert_reads("x.dtype", &["int64", "torch.int64"], &["int32"]);
    assert_reads(
        "3",
        &["three", "Three.", "3 elements", "it is 3", "3.0"],
        &["four", "not 3", "it isn't 3", "3 or 4", "len(x)", "2.9"],
    );
    assert_reads("0", &["none", "zero", "no bytes", "0B", "nothing"], &["not 3", "one", "False", "bytes", "no idea"]);
    assert_reads("32", &["thirty-two", "thirty two", "32-way", "4 x 8"], &["thirty", "32 KB"]);
    assert_reads("2048", &["2 KiB", "2,048", "2048 bytes"], &["2"]);
    assert_reads("float('inf')", &["inf", "Infinity", "it becomes inf"], &["-inf", "nan"]);
    assert_reads("2 / 3", &["0.67", "0.667", "about 0.6667", "2/3"], &["0.66", "0.7", "1"]);
    assert_reads("x.shape", &["torch.Size([3, 4])", "3x4", "3 × 4", "three by four", "3 and 4"], &["12", "3 or 4"]);
    assert_reads("False", &["no", "No, never.", "False"], &["yes", "no or yes", "0", "no idea"]);
}

#[test]
fn a_wrong_guess_is_diagnosed() {
    assert_marks(
        "# @predict Where?\na = x[2, 1].storage_offset()",
        &[("59", "the value, not the address"), ("72", "in bytes"), ("8", "it is not 8")],
    );
    assert_marks(
        "# @predict Strides?\na = x.view(2, 3, 2).stride()",
        &[("1, 2, 6", "reversed"), ("2, 6, 1", "wrong order"), ("48 16 8", "in bytes"), ("2x3x2", "the shape")],
    );
    assert_marks("# @predict Strides?\na = x.numpy().strides", &[("4, 1", "in elements")]);
    assert_marks("# @predict Bytes?\na = x.nbytes", &[("12", "an element takes 8")]);
}

#[test]
fn an_author_diagnoses_an_answer_however_it_is_written() {
    assert_marks("# @predict Rows?\n# @wrong `4` Those are columns.\na = len(x)", &[("four", "Those are columns")]);
    assert_marks(
        "# @exercise Transpose it.\n# @wrong `y = x.reshape(4, 3)` that only recuts it\ny = x.T",
        &[("y = x.view(-1, 3)", "that only recuts it"), ("y = x.T + 1", "wrong values")],
    );
}

#[test]
fn the_course_marks_only_what_it_asks() {
    let course = course().unwrap();
    for (answer, is_right) in [
        ("gaps = (tens - tens[:, None]).T", true),
        ("backup = x.T.contiguous().T", true),
        ("everything = x.numpy().ravel()[::-1]", true),
        ("everything = t.reshape(24)", false),
        ("wide = cat([a.T, b.T]).T", true),
        ("padded = zeros(32, 35)[:, :32]", true),
        ("row = g.cpu()[-1].clone()", false),
        ("row = g.cpu()[-1].to('sim:0').cpu()", false),
        ("row = g[3].to('cpu')", true),
    ] {
        let mut asking = course.iter().flat_map(|entry| entry.lesson.questions().map(move |asked| (entry, asked)));
        let fits = |(entry, (page, question)): &(&Entry, (usize, &Question))| {
            let runs = |verdict| !matches!(verdict, Verdict::Wrong(fault) if fault.starts_with("it fails"));
            answer.starts_with(&format!("{} =", question.name))
                && runs(entry.lesson.judge(*page, answer, &Workspace::new()).unwrap())
        };
        let (entry, (page, _)) = asking.find(fits).expect(answer);
        let verdict = entry.lesson.judge(page, answer, &Workspace::new()).unwrap();
        assert_eq!(verdict == Verdict::Right, is_right, "{answer}: {verdict:?}");
    }
}

#[test]
fn a_faulty_lesson_is_refused_at_its_line() {
    for (question, line, words) in [
        ("# @exercize Go.\ny = x", 4, "did you mean exercise?"),
        ("# @exercise\ny = x", 4, "needs text"),
        ("# @exercise Go.", 4, "no solution"),
        ("# Text.\n# @hint Look.", 5, "belongs to no question"),
        ("# @exercise Go.\nx.T", 5, "assigning to one name"),
        ("# @exercise Go.\ny = x\n# @exercise Again.\ny = x.T", 7, "already has its answer in `y`"),
        ("# @exercise Go.\n# @ignore shape\ny = x", 5, "not shape"),
        ("# @exercise Go.\nx = x", 4, "solved before the student types"),
        ("# @exercise Go.\ny = x.view(5)", 5, "12"),
        ("# @exercise Go.\ny = x\nassert y.ndim == 1", 6, "assertion failed"),
        ("# @predict What?\ny = x.T", 4, "cannot be typed"),
        ("# @predict How many?\n# @wrong 3 too few\nn = len(x)", 5, "between backticks"),
        ("# @predict How many?\n# @wrong `three` too few\nn = len(x)", 5, "is right"),
        ("# @exercise Go.\n# @wrong `y = x.nope` no\ny = x.T", 5, "never said"),
        ("# @try x.nope", 4, "this @try fails"),
    ] {
        let source = format!("{GIVEN}{question}");
        let parsed = Lesson::parse(&source, "test").map_err(|error| Failure::new(error, &source, 0));
        let failure = parsed.and_then(|lesson| lesson.check(&Workspace::new())).expect_err(question);
        assert!(failure.error.to_string().contains(words), "{question}: {}", failure.error);
        assert_eq!(failure.excerpt.as_ref().unwrap().first_line, line, "{question}");
    }
}

#[test]
fn code_after_an_empty_line_is_no_part_of_a_solution() {
    let lesson = lesson("# @exercise Go.\ny = x.T\n\nz = x[0]\n# Next.\nz");
    assert_eq!(lesson.code(&lesson.pages[1].question.as_ref().unwrap().solution), "y = x.T");
    assert_eq!(lesson.code(&lesson.pages[2].code), "z = x[0]\nz");
}

#[test]
fn an_answer_that_is_marked_writes_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.svg");
    assert_marks("# @exercise Go.\ny = x.T", &[(&format!("draw(x, {path:?}); y = x.T"), "right")]);
    assert!(!path.exists());
}
