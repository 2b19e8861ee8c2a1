#if GODOT
#nullable enable

using System;
using Godot;

namespace Evershard
{
    /// <summary>Keeps a scene's instance for each entity, as a child of this node. Its parent is an <see cref="EvershardConnection"/>.</summary>
    [GlobalClass]
    public partial class EvershardScenes : Node, IScene<Node>
    {
        private EntityBinder<Node>? _binder;

        /// <summary>For the player's own character. If empty, the components decide.</summary>
        [Export]
        public PackedScene? Me { get; set; }

        /// <summary>Components' names, such as Hull. The first that an entity has picks the scene at the same index.</summary>
        [Export]
        public string[] Components { get; set; } = Array.Empty<string>();

        /// <summary>Each has a <see cref="Node3D"/> or a <see cref="Node2D"/> at its root, which may be an <see cref="IEntityNode"/>.</summary>
        [Export]
        public PackedScene[] Scenes { get; set; } = Array.Empty<PackedScene>();

        /// <summary>The size of a tile, for 2D scenes.</summary>
        [Export]
        public float PixelsPerUnit { get; set; } = 32;

        /// <summary>An entity's instance, if it has one.</summary>
        public Node? InstanceOf(Entity entity) => _binder?.InstanceOf(entity);

        /// <inheritdoc/>
        public override void _EnterTree() => _binder = new EntityBinder<Node>(GetParent<EvershardConnection>().Client, Axes.Godot, this);

        /// <inheritdoc/>
        public override void _ExitTree() => _binder?.Dispose();

        Node? IScene<Node>.Create(Entity entity)
        {
            var scene = entity.IsMe ? Me : null;
            for (var index = 0; index < Math.Min(Components.Length, Scenes.Length); index++)
            {
                scene ??= entity.Has(Components[index]) ? Scenes[index] : null;
            }
            var instance = scene?.Instantiate();
            if (instance is IEntityNode bound)
            {
                bound.Entity = entity;
            }
            if (instance != null)
            {
                AddChild(instance);
            }
            return instance;
        }

        void IScene<Node>.Move(Node instance, System.Numerics.Vector3 position, System.Numerics.Quaternion rotation)
        {
            // The game may have freed it.
            if (instance is Node3D solid && IsInstanceValid(solid))
            {
                solid.Position = new Vector3(position.X, position.Y, position.Z);
                solid.Quaternion = new Quaternion(rotation.X, rotation.Y, rotation.Z, rotation.W);
            }
            else if (instance is Node2D flat && IsInstanceValid(flat))
            {
                var forward = System.Numerics.Vector3.Transform(-System.Numerics.Vector3.UnitZ, rotation);
                flat.Position = new Vector2(position.X * PixelsPerUnit, position.Z * PixelsPerUnit);
                flat.Rotation = MathF.Atan2(forward.Z, forward.X);
            }
        }

        void IScene<Node>.Remove(Node instance)
        {
            if (IsInstanceValid(instance))
            {
                instance.QueueFree();
            }
        }
    }

    /// <summary>The root of a scene that wants to know what it shows.</summary>
    public interface IEntityNode
    {
        /// <summary>It is set before the node enters the tree.</summary>
        Entity Entity { get; set; }
    }
}
#endif
