use super::*;

const FLOAT: i64 = 1;

fn varints(numbers: &[i64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for mut number in numbers.iter().map(|&number| number as u64) {
        while number >= 0x80 {
            bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        bytes.push(number as u8);
    }
    bytes
}

fn number(tag: i64, value: i64) -> Vec<u8> {
    varints(&[tag << 3, value])
}

fn field(tag: i64, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&varints(&[tag << 3 | 2, bytes.as_ref().len() as i64]), bytes.as_ref()].concat()
}

fn initialiser(name: &str, data_type: i64, dims: &[i64], data: Vec<u8>) -> Vec<u8> {
    field(5, [field(1, varints(dims)), number(2, data_type), field(8, name), data].concat())
}

fn external(location: &str, offset: &str) -> Vec<u8> {
    let property = |key: &str, value: &str| field(13, [field(1, key), field(2, value)].concat());
    let data = [property("location", location), property("offset", offset), number(14, 1)].concat();
    model(&[initialiser("w", FLOAT, &[2], data)])
}

fn model(graph: &[Vec<u8>]) -> Vec<u8> {
    [number(1, 8), field(7, graph.concat())].concat()
}

pub fn samples() -> Vec<Vec<u8>> {
    let branch = |name: &str| field(5, [field(1, name), field(6, initialiser("w", 2, &[], field(9, [7])))].concat());
    let node = |op: &str, output: &str, attribute: Vec<u8>| {
        field(1, [field(2, output), field(4, op), field(5, attribute)].concat())
    };
    let value =
        [field(1, "value"), field(5, [number(1, 2), number(2, FLOAT), field(9, counting(2))].concat())].concat();
    let lone = [number(1, 59), number(2, 22), field(8, "lone"), field(9, [0xf8, 0x07].repeat(15))].concat();
    let model = model(&[
        node("Constant", "constant", value.clone()),
        node("Constant", "sizes", [field(1, "value_ints"), number(8, -1), number(8, 5)].concat()),
        node("ConstantOfShape", "filled", value),
        node("LinearRegressor", "y", [field(1, "coefficients"), field(7, counting(3))].concat()),
        node("Conv", "z", [field(1, "group"), number(3, 2)].concat()),
        initialiser("nibbles", 21, &[3], field(5, varints(&[0x21, 0x03]))),
        field(1, [field(2, "chosen"), branch("then_branch"), branch("else_branch")].concat()),
        initialiser("raw", FLOAT, &[1, 3], field(9, counting(3))),
        initialiser("floats", FLOAT, &[3], field(4, counting(3))),
        initialiser("bytes", 3, &[2], field(5, varints(&[-128, 5]))),
        initialiser("half", 10, &[], field(5, varints(&[0x3e00]))),
        initialiser("longs", 7, &[1], field(7, varints(&[-1 << 40]))),
        initialiser("words", 8, &[1], field(6, "a")),
    ]);
    vec![model, lone]
}

#[test]
fn initialisers_are_read_from_raw_bytes_typed_fields_and_inner_graphs() {
    let opened = open(&samples()[0]);
    assert_eq!(opened.tensor("raw").summary(), "f32 [1, 3]");
    assert_eq!([opened.values("raw"), opened.values("floats")], [[0.0, 1.0, 2.0]; 2]);
    assert_eq!(opened.values("bytes"), [-128.0, 5.0]);
    assert_eq!(opened.values("half"), [1.5]);
    assert_eq!(opened.values("longs"), [-(2f64.powi(40))]);
    assert_eq!(opened.values("chosen.else_branch.w"), [7.0]);
    opened.assert_opaque("words", "strings");
}

#[test]
fn constants_and_attributes_are_tensors_too() {
    let opened = open(&samples()[0]);
    assert_eq!([opened.values("constant"), opened.values("filled.value")], [[0.0, 1.0]; 2]);
    assert_eq!(opened.values("sizes"), [-1.0, 5.0]);
    assert_eq!(opened.values("y.coefficients"), [0.0, 1.0, 2.0]);
    assert_eq!(opened.nodes.iter().find(|node| node.op == "Conv").unwrap().ints, [("group".into(), 2)]);
}

#[test]
fn four_bit_integers_are_widened_in_a_model_or_alone() {
    assert_eq!(open(&samples()[0]).values("nibbles"), [1.0, 2.0, 3.0]);
    assert_eq!(open(&samples()[1]).values("")[..3], [-8.0, -1.0, 7.0]);
}

#[test]
fn a_field_from_a_later_version_is_unread() {
    open(model(&[field(99, counting(9))])).assert_unread("offset 7", "number 99");
}

#[test]
fn external_data_comes_only_from_the_models_folder() {
    let folder = Folder::new();
    fs::create_dir(folder.path("model")).unwrap();
    ["outside", "model/inside"].iter().for_each(|name| folder.write(name, counting(4)));
    let open = |location: &str, offset| {
        folder.write("model/m.onnx", external(location, offset));
        folder.open("model/m.onnx")
    };
    assert_eq!(open("inside", "8").unwrap().values("w"), [2.0, 3.0]);
    assert_fails(open("inside", "12"), "inside: the file is cut short");
    assert_fails(open("inside", "-4"), "its external offset is \"-4\"");
    open("gone", "0").unwrap().assert_unread("w", "float32 [2], whose external data \"gone\" is missing");
    assert_fails(open("../outside", "0"), "\"../outside\" is refused");
    assert_fails(open(folder.path("outside").to_str().unwrap(), "0"), "its path is absolute");
}

#[test]
fn a_shape_that_its_data_does_not_fill_is_refused() {
    let refused = |dims, words| assert_refused(model(&[initialiser("w", FLOAT, dims, field(9, counting(3)))]), words);
    refused(&[1 << 40], "\"w\": the header is wrong");
    refused(&[-3], "negative");
}
