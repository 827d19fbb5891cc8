# Play clips as Godot's manual moves a character by its root motion, and print JSON.
# Usage: godot -s play.gd FRAMES_PER_SECOND FILE ...
extends SceneTree


func find(node, kind):
	if node.is_class(kind):
		return node
	for child in node.get_children():
		var found = find(child, kind)
		if found:
			return found
	return null


# Where each bone is on each frame, once the topmost has handed its motion to the body.
func play(file, clip, rate):
	var body = load("res://" + file).instance()
	root.add_child(body)
	var skeleton = find(body, "Skeleton")
	var player = find(body, "AnimationPlayer")
	var top = 0
	while skeleton.get_bone_parent(top) >= 0:
		top = skeleton.get_bone_parent(top)
	var tree = AnimationTree.new()
	body.add_child(tree)
	tree.tree_root = AnimationNodeAnimation.new()
	tree.tree_root.animation = clip
	tree.anim_player = tree.get_path_to(player)
	tree.process_mode = AnimationTree.ANIMATION_PROCESS_MANUAL
	var animation = player.get_animation(clip)
	for track in animation.get_track_count():
		if animation.track_get_path(track).get_concatenated_subnames() == skeleton.get_bone_name(top):
			tree.root_motion_track = animation.track_get_path(track)
	tree.active = true
	animation.loop = false
	var places = {"body": []}
	for frame in range(int(round(animation.length * rate)) + 1):
		tree.advance(1.0 / rate if frame else 0.0)
		body.transform *= tree.get_root_motion_transform() if frame else Transform()
		places.body.append([body.translation.x, body.translation.y, body.translation.z])
		for bone in skeleton.get_bone_count():
			var at = (skeleton.global_transform * skeleton.get_bone_global_pose(bone)).origin
			var name = skeleton.get_bone_name(bone)
			places[name] = places.get(name, []) + [[at.x, at.y, at.z]]
	body.free()
	return places


func _idle(_delta):
	# It takes effect on return, also after an error.
	quit()
	var words = Array(OS.get_cmdline_args())
	var start = words.find("play.gd") + 1
	var played = {}
	for file in words.slice(start + 1, words.size()):
		var scene = load("res://" + file).instance()
		played[file] = {}
		for clip in find(scene, "AnimationPlayer").get_animation_list():
			played[file][clip] = play(file, clip, float(words[start]))
		scene.free()
	print("PLAYED ", to_json(played))
