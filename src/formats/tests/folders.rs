use super::*;

#[test]
fn loose_files_go_by_their_path_in_counting_order() {
    let folder = Folder::new();
    fs::create_dir(folder.path("deep")).unwrap();
    let (array, shard) = (numpy::samples().remove(0), safetensors::shard("w", 1));
    for name in ["layer10.npy", "layer2.NPY", "deep/x.npy", "same.npy", ".hidden.npy"] {
        folder.write(name, &array);
    }
    folder.write("same.safetensors", shard);
    folder.write("README.MD", "words\n");
    let opened = folder.open("").unwrap();
    assert_eq!(opened.names(), ["deep/x", "layer2", "layer10", "same.npy", "same.safetensors/w"]);
    assert!(opened.unread.is_empty() && opened.damage.is_empty());
}

#[test]
fn a_file_that_cannot_be_opened_is_unread_and_a_cut_one_is_damage_too() {
    let folder = Folder::new();
    let array = numpy::samples().remove(0);
    folder.write("cut.npy", &array[..70]);
    folder.write("dump.raw", counting(9));
    folder.write("whole.npy", &array);
    let opened = folder.open("").unwrap();
    assert_eq!(opened.values("whole").len(), 6);
    opened.assert_unread("cut", "cut short");
    opened.assert_unread("dump", "no header");
    assert_eq!(opened.damage.len(), 1);
}

#[test]
fn a_checkpoint_stands_for_its_folder_and_names_what_else_is_there() {
    let folder = Folder::new();
    folder.write("MODEL.SAFETENSORS", safetensors::shard("w", 1));
    assert_eq!(folder.open("").unwrap().names(), ["w"]);
    folder.write("config.json", "{}");
    folder.write("optimizer.pt", "");
    let opened = folder.open("").unwrap();
    assert_eq!(opened.names(), ["w"]);
    opened.assert_noted("not opened: optimizer.pt");
    folder.write("other.safetensors", safetensors::shard("w", 2));
    assert_eq!(folder.open("").unwrap().values("other/w"), [2.0]);
}
