#nullable enable

using System;
using System.Collections.Generic;
using System.Numerics;
using Evershard.Protobuf;

namespace Evershard
{
    /// <summary>A place and an orientation, in the server's axes. <see cref="Axes"/> converts them.</summary>
    public readonly struct EntityPose
    {
        internal EntityPose(in Native.Pose pose)
        {
            Position = pose.Position;
            Yaw = pose.Yaw;
            Rotation = new Quaternion(pose.RotationX, pose.RotationY, pose.RotationZ, pose.RotationW);
            HasOrientation = pose.HasOrientation != 0;
            IsFlying = pose.IsFlying != 0;
        }

        /// <summary>Right-handed, with y up. On a tile map x runs right and z down.</summary>
        public Vector3 Position { get; }

        /// <summary>Radians from the x axis towards the z axis.</summary>
        public float Yaw { get; }

        /// <summary>Turns a model that looks along x: by the entity's <c>Orientation</c> if it has one, and otherwise by its yaw.</summary>
        public Quaternion Rotation { get; }

        /// <summary>Whether the entity has an <c>Orientation</c>, and so may pitch and roll.</summary>
        public bool HasOrientation { get; }

        /// <summary>Whether it goes through the air, and not along the ground.</summary>
        public bool IsFlying { get; }
    }

    /// <summary>
    /// Something in view. It changes only inside <see cref="Client.Poll"/>, and once it has left it
    /// keeps its last values. If it comes back, that is another object.
    /// </summary>
    public sealed class Entity
    {
        private readonly List<(MessageType Type, IMessage Value)> _components = new();

        internal Entity(ulong id, bool isMe) => (Id, IsMe) = (id, isMe);

        /// <summary>Its lasting id, by which messages refer to it.</summary>
        public ulong Id { get; }

        /// <summary>Whether it is the client's own character.</summary>
        public bool IsMe { get; }

        /// <summary>False once it has left.</summary>
        public bool IsInView { get; internal set; } = true;

        /// <summary>Where to draw it, if it has a position: predicted for the own character, and interpolated for others.</summary>
        public EntityPose? Pose { get; internal set; }

        /// <summary>What it is called, if anything.</summary>
        public string? Name => Get<Builtin.Name>()?.Name_;

        /// <summary>All components that this client knows the types of. It allocates.</summary>
        public IEnumerable<IMessage> Components => _components.ConvertAll(component => component.Value);

        /// <summary>Its component, if it has one. A change is read into the same object, so clone it to keep a value.</summary>
        public T? Get<T>()
            where T : class, IMessage => (T?)Get(MessageType.Of<T>());

        /// <summary>Whether it has this component.</summary>
        public bool Has<T>()
            where T : class, IMessage => Get<T>() != null;

        /// <summary>Whether it has a component of this name, with or without its package.</summary>
        public bool Has(string component)
        {
            foreach (var (type, _) in _components)
            {
                if (type.Name == component || type.ShortName == component)
                {
                    return true;
                }
            }
            return false;
        }

        /// <inheritdoc/>
        public override string ToString() => Name ?? $"entity {Id}";

        internal IMessage Set(MessageType type, ReadOnlySpan<byte> bytes)
        {
            var old = Get(type);
            var value = type.Parse(bytes, old);
            if (old == null)
            {
                _components.Add((type, value));
            }
            return value;
        }

        internal IMessage? Remove(MessageType type)
        {
            var (index, value) = (IndexOf(type), Get(type));
            if (index >= 0)
            {
                _components.RemoveAt(index);
            }
            return value;
        }

        private IMessage? Get(MessageType type) => IndexOf(type) is >= 0 and var index ? _components[index].Value : null;

        private int IndexOf(MessageType type)
        {
            var index = _components.Count - 1;
            while (index >= 0 && _components[index].Type != type)
            {
                index--;
            }
            return index;
        }
    }
}
